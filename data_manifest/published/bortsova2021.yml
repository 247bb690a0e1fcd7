# Bortsova et al., Automated segmentation and volume measurement of intracranial carotid artery
# calcification on non-contrast CT. Radiology: Artificial Intelligence, 2021,
# doi:10.1148/ryai.2021200226. Values are as printed in the accepted manuscript, whose Figures I to VII
# are E1 to E7. `cell` points into a table of this file. Brackets hold a 95% interval or a percentage.

bortsova.table1:
  place: Table 1
  what: Baseline characteristics of the stroke analysis
  columns: [Value]
  rows:
    Sample size: [2156]
    Women: [1154 (53.5%)]
    16-section scanner: [670 (31.1%)]
    64-section scanner: [1486 (68.9%)]
    Age, years: [69.3 ± 7]
    Obesity: [510 (23.7%)]
    Hypertension: [1586 (73.6%)]
    Diabetes: [257 (11.9%)]
    Hypercholesterolemia: [1064 (49.4%)]
    Low high-density lipoprotein: [264 (12.2%)]
    Past or current smokers: [1483 (68.8%)]
    Presence of ICAC: [1748 (81.1%)]
    ICAC volume, mm³: ["42.9 (6.3, 139.7)"]  # median and quartiles
bortsova.table2:
  place: Table 2
  what: Segmentation by the model and by the second observer
  columns: [Model, Model on 47, Observer 2 on 47]
  rows:
    n: [2319, 47, 47]
    Recall, %: [83.8, 75.7, 73.9]
    Precision, %: [88.0, 92.2, 89.5]
    Recall with ICAC, %: [80.6 ± 20.8, 65.7 ± 29.7, 70.0 ± 29.8]
    FPV with ICAC, mm³: [15.8 ± 24.5, 7.2 ± 17.3, 10.6 ± 20.0]
    Volume with ICAC, mm³: [150.3 ± 204.6, 121.9 ± 191.7, 121.9 ± 191.7]
    FPV without ICAC, mm³: [6.2 ± 12.8, 2.1 ± 2.6, 0.0 ± 0.0]
bortsova.table3:
  place: Table 3
  what: Blinded visual comparison of manual and automatic contours
  columns: [All, False positives, False negatives]
  rows:
    n: [294, 101, 138]
    Automatic is substantially more accurate: [14 (4.8%), 9 (8.9%), 5 (3.6%)]
    Automatic is slightly more accurate: [117 (39.8%), 69 (68.3%), 33 (23.9%)]
    Both are equally accurate: [69 (23.5%), 7 (6.9%), 33 (23.9%)]
    Manual is slightly more accurate: [86 (29.2%), 16 (15.9%), 59 (42.8%)]
    Manual is substantially more accurate: [8 (2.7%), 0 (0%), 8 (5.8%)]
    P value: [< .001, < .001, .008]
bortsova.table_e1:
  place: Table E1
  what: The four networks and their ensemble
  columns: ["F1, %", "Recall, %", "Precision, %", "F1 with ICAC, %", "Recall with ICAC, %",
            "Precision with ICAC, %", "FPV with ICAC, mm³", "FPV without ICAC, mm³"]
  rows:
    Cross-entropy: [84.6, 83.1, 86.1, 75.7 ± 20.2, 75.8 ± 24.0, 81.9 ± 23.2, 18.2 ± 31.0, 8.9 ± 46.1]
    Dice: [83.6, 82.0, 85.2, 77.8 ± 19.2, 80.5 ± 20.2, 80.6 ± 21.8, 19.3 ± 27.1, 9.6 ± 18.5]
    Focal: [84.4, 82.8, 86.1, 76.0 ± 20.7, 76.1 ± 22.8, 82.2 ± 21.7, 18.5 ± 29.8, 7.3 ± 14.7]
    Weighted: [84.3, 84.7, 83.9, 76.7 ± 20.0, 80.0 ± 20.9, 78.9 ± 22.5, 21.8 ± 30.8, 11.3 ± 26.4]
    Ensemble: [85.9, 83.8, 88.0, 80.0 ± 18.9, 80.6 ± 20.8, 84.3 ± 20.3, 15.8 ± 24.5, 6.2 ± 12.8]
bortsova.table_e2:
  place: Table E2
  what: Segmentation of trauma scans with a sharp kernel
  columns: [n, "Recall, %", "Precision, %", "Recall with ICAC, %", "FPV with ICAC, mm³",
            "Volume with ICAC, mm³", "FPV without ICAC, mm³"]
  rows:
    Rotterdam Study: [2319, 83.8, 88, 80.6 ± 20.8, 15.8 ± 24.5, 150.3 ± 204.6, 6.2 ± 12.8]
    Trauma, with smoothing: [100, 73.0, 80.9, 66.7 ± 18.5, 48.1 ± 51.5, 281.3 ± 246.4, 11.6 ± 12.2]
    Trauma: [100, 85.5, 30.5, 82.5 ± 18.6, 846.7 ± 339.9, 281.3 ± 246.4, 804.2 ± 316.3]
bortsova.folds:
  place: Segmentation Performance
  what: Spread across the ten folds
  columns: [Mean ± SD]
  rows:
    Recall, %: [83.8 ± 1.8]
    Precision, %: [88 ± 1]
    Recall with ICAC, %: [80.6 ± 1.7]
    FPV with ICAC, mm³: [15.7 ± 2.4]
    FPV without ICAC, mm³: [6.2 ± 2.4]

bortsova.figure1: {place: Figure 1, what: Flow of the participants}
bortsova.figure2: {place: Figure 2, what: The steps of the method}
bortsova.figure3: {place: Figure 3, what: Precision-recall and FROC curves}
bortsova.figure4: {place: Figure 4, what: "Bland-Altman plots, raw and cube root"}
bortsova.figure5: {place: Figure 5, what: Examples of manual and automatic contours}
bortsova.figure_e1: {place: Figure E1, what: Regions as the blinded reader saw them}
bortsova.figure_e2: {place: Figure E2, what: A soft and a sharp kernel}
bortsova.figure_e3: {place: Figure E3, what: Contours without smoothing}
bortsova.figure_e4: {place: Figure E4, what: Contours with smoothing}
bortsova.figure_e5: {place: Figure E5, what: Lesions by volume and attenuation}
bortsova.figure_e6: {place: Figure E6, what: Hazard ratios without small and faint lesions}
bortsova.figure_e7: {place: Figure E7, what: Hazard ratios with missed lesions added}

bortsova.recall: {what: Recall over all voxels (%), cell: [bortsova.table2, "Recall, %", Model]}
bortsova.precision: {what: Precision over all voxels (%), cell: [bortsova.table2, "Precision, %", Model]}
bortsova.f1: {what: F1 of the ensemble (%), cell: [bortsova.table_e1, Ensemble, "F1, %"]}
bortsova.observer_recall: {what: Recall of the second observer (%), cell: [bortsova.table2, "Recall, %", Observer 2 on 47]}
bortsova.observer_precision: {what: Precision of the second observer (%), cell: [bortsova.table2, "Precision, %", Observer 2 on 47]}
bortsova.seconds: {place: Model Training, what: "Seconds a scan, with a GPU", value: 118}

bortsova.icc: {place: Volume Measurement Performance, what: "ICC(2,1), automatic and manual", value: "0.98 (0.97, 0.98)"}
bortsova.observer_icc: {place: Volume Measurement Performance, what: "ICC(2,1), two observers", value: "0.91 (0.84, 0.95)"}
bortsova.icc_p: {place: Volume Measurement Performance, what: P of the difference between the ICCs, value: .04}
bortsova.spearman: {place: Volume Measurement Performance, what: "Spearman, automatic and manual", value: "0.95 (0.84, 0.96)"}
bortsova.observer_spearman: {place: Volume Measurement Performance, what: "Spearman, two observers", value: "0.97 (0.92, 0.99)"}
bortsova.spearman_p: {place: Volume Measurement Performance, what: P of the difference between the Spearman correlations, value: .38}

bortsova.review_preferred: {place: Abstract, what: "Regions where automatic was preferred, of those not equal", value: 131 of 225 (58.2%)}
bortsova.review_p: {place: Abstract, what: P of the visual comparison, value: .01}

bortsova.hr_presence_automatic: {place: ICAC and Incident Clinical Stroke, what: "Hazard ratio of presence, automatic", value: "2.51 (1.42, 5.85)"}
bortsova.hr_presence_manual: {place: ICAC and Incident Clinical Stroke, what: "Hazard ratio of presence, manual", value: "2.52 (1.44, 5.95)"}
bortsova.hr_presence_p: {place: ICAC and Incident Clinical Stroke, what: "P of their difference, presence", value: .99}
bortsova.hr_per_sd_automatic: {place: ICAC and Incident Clinical Stroke, what: "Hazard ratio per SD, automatic", value: "1.38 (1.12, 1.75)"}
bortsova.hr_per_sd_manual: {place: ICAC and Incident Clinical Stroke, what: "Hazard ratio per SD, manual", value: "1.48 (1.20, 1.87)"}
bortsova.hr_per_sd_p: {place: ICAC and Incident Clinical Stroke, what: "P of their difference, per SD", value: .12}
bortsova.hr_2012_automatic: {place: Appendix E6, what: "Hazard ratio per SD until 2012, automatic", value: "1.32 (1.01, 1.72)"}
bortsova.hr_2012_manual: {place: Appendix E6, what: "Hazard ratio per SD until 2012, manual", value: "1.48 (1.12, 1.95)"}
bortsova.hr_2012_p: {place: Appendix E6, what: P of their difference until 2012, value: 0.03}
bortsova.hr_dense_added: {place: Appendix E6, what: Hazard ratio with missed lesions above the median attenuation added, value: "1.37 (1.06, 1.84)"}
bortsova.hr_faint_added: {place: Appendix E6, what: Hazard ratio with missed lesions below the 30th percentile of attenuation added, value: "1.37 (1.07, 1.86)"}

bortsova.external_failures: {place: Appendix E4, what: Failed alignments, value: 11 of 125 (8.8%)}
bortsova.external_tuning: {place: Appendix E4, what: Scans used to tune the smoothing, value: 14}
bortsova.external_sigma: {place: Appendix E4, what: Best smoothing (sigma in pixels), value: 0.6}
bortsova.external_icc: {place: Appendix E4, what: ICC with smoothing, value: 0.94}
bortsova.external_spearman: {place: Appendix E4, what: Spearman with smoothing, value: 0.95}
bortsova.external_icc_unsmoothed: {place: Appendix E4, what: ICC without smoothing, value: -0.11}
bortsova.external_spearman_unsmoothed: {place: Appendix E4, what: Spearman without smoothing, value: 0.58}

bortsova.lesion_median_hu: {place: Appendix E5, what: "Median attenuation of lesions, weighted by volume (HU)", value: 266}
bortsova.false_lesion_share: {place: Appendix E5, what: False volume in lesions above both 10th percentiles (%), value: 24}
bortsova.missed_lesion_share: {place: Appendix E5, what: Missed volume in lesions above both 10th percentiles (%), value: 44}

bortsova.with_icac: {place: Table 2, what: Participants with calcium, value: 1897}
bortsova.without_icac: {place: "Table 2, Figure 4", what: Participants without calcium, value: 422 (18.2%)}
bortsova.women: {place: Participant Overview, what: Women among all participants, value: 1154 (53.2%)}
bortsova.scanner64: {place: Participant Overview, what: All participants on the 64-slice scanner, value: 1486 (69%)}
bortsova.age_abstract: {place: Abstract, what: Age of all participants (years), value: 69 ± 7}
bortsova.age_results: {place: Participant Overview, what: Age of all participants (years), value: 70 ± 7}
bortsova.subset_women: {place: Participant Overview, what: Women among the 47 read twice, value: 21 (45%)}
bortsova.subset_scanner64: {place: Participant Overview, what: The 47 read twice on the 64-slice scanner, value: 41 (89%)}
bortsova.false_regions_automatic: {place: Discussion, what: False-positive regions where automatic was preferred, value: 78 of 101 (77%)}
bortsova.false_regions_manual: {place: Discussion, what: False-positive regions where manual was preferred, value: 16 of 101 (16%)}
bortsova.missed_regions_automatic: {place: Discussion, what: False-negative regions where automatic was preferred, value: 38 of 138 (28%)}
bortsova.missed_regions_manual: {place: Discussion, what: False-negative regions where manual was preferred, value: 67 of 138 (49%)}
