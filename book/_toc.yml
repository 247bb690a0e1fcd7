format: jb-book
root: book/index
parts:
  - caption: Background
    chapters:
      - file: book/primer
      - file: notebooks/simulation
  - caption: Cerebral vessels
    chapters:
      - file: notebooks/vessels_method
      - file: notebooks/vessels_train
      - file: notebooks/vessels_apply
      - file: notebooks/vessels_stroke
      - file: notebooks/vessels_evaluate
      - file: notebooks/vessels_observers
      - file: book/vessels_pitfalls
  - caption: Carotid calcium
    chapters:
      - file: notebooks/icac_method
      - file: notebooks/icac_train
      - file: notebooks/icac_apply
      - file: notebooks/icac_evaluate
      - file: notebooks/icac_external
      - file: notebooks/icac_visual_review
      - file: book/icac_pitfalls
  - caption: Agreement and stroke risk
    chapters:
      - file: notebooks/agreement
      - file: notebooks/stroke_risk
      - file: notebooks/icac_lesions
  - caption: On your scans
    chapters:
      - file: book/install
      - file: book/own_data
      - file: notebooks/real_scans
      - file: book/inputs
      - file: book/tables
      - file: book/cohorts
      - file: book/quality
      - file: book/annotating
      - file: notebooks/annotation
      - file: book/speed
  - caption: Teaching
    chapters:
      - file: book/teaching
      - file: notebooks/vessels_exercises
      - file: notebooks/icac_exercises
      - file: notebooks/statistics_exercises
      - file: notebooks/experiments
  - caption: For reviewers
    chapters:
      - file: book/ledger
      - file: notebooks/paper_audit
      - file: book/settings
      - file: book/choices
      - file: notebooks/shipped_models
      - file: notebooks/statistics_checks
      - file: book/reproducibility
      - file: book/data
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/references
      - file: book/contributing
      - file: book/api
        sections:
          - file: book/api/images
          - file: book/api/segment
          - file: book/api/train
          - file: book/api/evaluate
          - file: book/api/statistics
          - file: book/api/simulate
