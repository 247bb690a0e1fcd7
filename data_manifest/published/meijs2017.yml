# Meijs et al., Robust segmentation of the full cerebral vasculature in 4D CT of suspected stroke
# patients. Scientific Reports, 2017. Values are as printed. `cell` points into a table of this file.

meijs.table1: {place: Table 1, what: Overview of related work}
meijs.table2:
  place: Table 2
  what: Observers against each other and against the method, five patients, ring included
  # Mean ± SD. †: P < .05 in a paired t-test against the inter-observer column.
  columns: [Inter-observer, Intra-observer, Method vs. observer 1, Method vs. observer 2]
  rows:
    n: [5, 5, 5, 5]
    DSC: [0.75 ± 0.06, 0.88 ± 0.04, 0.89 ± 0.02†, 0.84 ± 0.09]
    HD (mm): [17.98 ± 2.01, 11.72 ± 2.03, 20.34 ± 2.35, 16.21 ± 3.80]
    MHD (mm): [0.61 ± 0.10, 0.15 ± 0.03, 0.76 ± 0.12, 0.28 ± 0.11]
    95% HD (mm): [7.57 ± 3.07, 0.86 ± 0.43, 9.41 ± 2.22, 5.59 ± 3.45]
    CMD (mm): [0.78 ± 0.14, 0.20 ± 0.03, 0.85 ± 0.13, 0.35 ± 0.13]
    AVD (%): [44.49 ± 18.46, 4.31 ± 3.50, 14.49 ± 3.50†, 24.16 ± 26.66]
meijs.table3:
  place: Table 3
  what: The method against the reference, overall and per subvolume, ring left out
  columns: [Overall, Subvolume 1, Subvolume 2, Subvolume 3, Subvolume 4, Subvolume 5]
  rows:
    n: [143, 23, 29, 33, 33, 25]
    DSC: [0.91 ± 0.07, 0.91 ± 0.06, 0.91 ± 0.08, 0.90 ± 0.08, 0.92 ± 0.07, 0.93 ± 0.07]
    HD (mm): [8.05 ± 3.46, 8.74 ± 3.20, 7.64 ± 2.82, 7.20 ± 2.56, 7.14 ± 2.81, 10.20 ± 4.85]
    MHD (mm): [0.23 ± 0.22, 0.30 ± 0.25, 0.22 ± 0.21, 0.26 ± 0.24, 0.18 ± 0.16, 0.20 ± 0.22]
    95% HD (mm): [1.32 ± 1.67, 2.14 ± 2.06, 1.33 ± 1.76, 1.49 ± 1.73, 0.93 ± 1.16, 0.82 ± 1.27]
    CMD (mm): [0.26 ± 0.24, 0.37 ± 0.30, 0.23 ± 0.21, 0.27 ± 0.24, 0.20 ± 0.17, 0.28 ± 0.27]
    AVD (%): [14.17 ± 18.90, 11.51 ± 13.80, 14.96 ± 22.26, 19.48 ± 23.06, 11.83 ± 13.53, 11.76 ± 17.11]
    Sensitivity: [0.938, 0.931, 0.946, 0.941, 0.897, 0.966]
    Specificity: [0.997, 0.995, 0.998, 0.998, 0.998, 0.997]
    Accuracy: [0.995, 0.992, 0.997, 0.996, 0.994, 0.996]

meijs.figure1: {place: Figure 1, what: Intensity falls along a vessel in the temporal maximum projection}
meijs.figure2: {place: Figure 2, what: "What makes the task hard: skull base, coils, a shunt"}
meijs.figure3: {place: Figure 3, what: Boxplot of Dice between observers and method}
meijs.figure4: {place: Figure 4, what: Motion and beam hardening in the WTV}
meijs.figure5: {place: Figure 5, what: The segmented tree in 3D}
meijs.figure6: {place: Figure 6, what: Segmentation beside a ventricular shunt}
meijs.figure7: {place: Figure 7, what: The circle of Willis in 3D}
meijs.figure8: {place: Figure 8, what: Boxplot of Dice per subvolume}
meijs.figure9: {place: Figure 9, what: Boxplot of MHD per subvolume}
meijs.figure10: {place: Figure 10, what: "First time point, WTA and WTV"}
meijs.figure11: {place: Figure 11, what: The five subvolumes}
meijs.figure12: {place: Figure 12, what: Flow of the cases}

meijs.dice: {what: "Dice, ring left out", cell: [meijs.table3, DSC, Overall]}
meijs.hd: {what: Hausdorff distance (mm), cell: [meijs.table3, HD (mm), Overall]}
meijs.mhd: {what: Modified Hausdorff distance (mm), cell: [meijs.table3, MHD (mm), Overall]}
meijs.hd95: {what: 95% Hausdorff distance (mm), cell: [meijs.table3, 95% HD (mm), Overall]}
meijs.cmd: {what: Contour mean distance (mm), cell: [meijs.table3, CMD (mm), Overall]}
meijs.avd: {what: Absolute volume difference (%), cell: [meijs.table3, AVD (%), Overall]}
meijs.sensitivity: {what: Sensitivity, cell: [meijs.table3, Sensitivity, Overall]}
meijs.specificity: {what: Specificity, cell: [meijs.table3, Specificity, Overall]}
meijs.accuracy: {what: Accuracy, cell: [meijs.table3, Accuracy, Overall]}
meijs.interobserver_dice: {what: Dice between two observers, cell: [meijs.table2, DSC, Inter-observer]}
meijs.failures: {place: Abstract, what: Failed segmentations, value: 16 (<8%)}

meijs.patients: {place: Patient Data, what: Patients collected, value: 264}
meijs.men: {place: Patient Data, what: Men, value: 149 (55.6%)}
meijs.age: {place: Patient Data, what: Age (years), value: 68 ± 15.0}
meijs.excluded: {place: Patient Data, what: Excluded for motion, value: 3}
meijs.training: {place: Reference Standard, what: Patients in training, value: 19}
meijs.tested: {place: Abstract, what: Patients in the test set, value: 242}
meijs.annotated: {place: Reference Standard, what: Test patients with an annotated subvolume, value: 159}
meijs.voxel: {place: Patient Data, what: Voxel size (mm), value: 0.43 × 0.43 × 0.5}
meijs.component_voxels: {place: Postprocessing, what: Smallest component kept (voxels), value: 25}
meijs.component_volume: {place: Discussion, what: Smallest component kept (µL), value: 2.3}
