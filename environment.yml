name: neurovasc
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  # conda-forge's TensorFlow is older, so pip installs the same pins as `make .venv`.
  - pip:
      - -r requirements.txt
      - -e .
