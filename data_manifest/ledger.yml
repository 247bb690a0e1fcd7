# Where the book has its counterpart of each entry in published/. The fields are those of
# neurovasc.book.pages.ledger.Entry. An entry needs the paper's private data unless it says otherwise.

meijs.table1: {private: false, note: "A survey of other work, with nothing to recompute."}
meijs.table2: {notebook: vessels_observers, function: vessels.evaluation.observers.compare_observers, shows: [table2], note: &toy "From a toy forest, not the shipped one."}
meijs.table3: {notebook: vessels_evaluate, function: vessels.evaluation.cohort.evaluate_vessels, shows: [table3, table3_all_voxels], note: *toy}
meijs.figure1: {notebook: simulation, function: simulate.vessels.perfusion.scan_perfusion, shows: [temporal_maximum]}
meijs.figure2: {notebook: simulation, function: simulate.vessels.decoys.place_implant, shows: [difficulties]}
meijs.figure3: {notebook: vessels_observers, function: report.figures.vessel_scores.box_plot, shows: [dice], note: *toy}
meijs.figure4: {notebook: vessels_method, function: vessels.steps.temporal.temporal_images, shows: [temporal], note: "Motion only, without beam hardening."}
meijs.figure5: {notebook: vessels_method, function: report.pages.viewer.viewer, shows: [result], note: "From a toy forest. The viewer at the end turns the tree in 3D."}
meijs.figure6: {notebook: simulation, function: vessels.segment.segment_vessels, shows: [shunt], note: "Three cuts, without the 3D rendering."}
meijs.figure7: {notebook: vessels_method, function: report.pages.viewer.viewer, shows: [result], note: "From a toy forest. Zoom in on it in the viewer."}
meijs.figure8: {notebook: vessels_evaluate, function: report.figures.vessel_scores.box_plot, shows: [dice], note: *toy}
meijs.figure9: {notebook: vessels_evaluate, function: report.figures.vessel_scores.box_plot, shows: [mhd], note: *toy}
meijs.figure10: {notebook: vessels_method, function: vessels.steps.temporal.temporal_images, shows: [temporal]}
meijs.figure11: {notebook: simulation, function: simulate.vessels.perfusion.subvolumes, shows: [subvolumes], note: "As projections. The boxes are our reading of the paper's description."}
meijs.figure12: {notebook: vessels_evaluate, function: report.figures.flow.flow_chart, shows: [flow]}

meijs.dice: &vessel_score {notebook: vessels_evaluate, function: vessels.evaluation.scores.score_vessels, formula: metrics.overlap.Overlap.dice, note: "From a toy forest, not the shipped one; ring left out."}
meijs.hd: &vessel_distance {<<: *vessel_score, formula: metrics.distances.Surface._towards}
meijs.mhd: *vessel_distance
meijs.hd95: *vessel_distance
meijs.cmd: *vessel_distance
meijs.avd: {<<: *vessel_score, formula: metrics.overlap.Overlap.avd_percent}
meijs.sensitivity: {<<: *vessel_score, formula: metrics.overlap.Overlap.sensitivity}
meijs.specificity: {<<: *vessel_score, formula: metrics.overlap.Overlap.specificity}
meijs.accuracy: {<<: *vessel_score, formula: metrics.overlap.Overlap.accuracy}
meijs.interobserver_dice: {notebook: vessels_observers, function: vessels.evaluation.observers.compare_observers, formula: metrics.overlap.Overlap.dice, note: Simulated observers.}
meijs.failures: {notebook: vessels_evaluate, function: vessels.evaluation.cohort.evaluate_vessels, note: *toy}

meijs.men: &meijs_counts {notebook: paper_audit, function: book.audit.meijs.check_counts}
meijs.tested: *meijs_counts
meijs.patients: &meijs_input {<<: *meijs_counts, input: true}
meijs.excluded: *meijs_input
meijs.training: *meijs_input
meijs.annotated: *meijs_input
meijs.component_volume: &meijs_sizes {notebook: paper_audit, function: book.audit.meijs.check_sizes, private: false}
meijs.voxel: {<<: *meijs_sizes, input: true}
meijs.component_voxels: {<<: *meijs_sizes, input: true}
meijs.age: {note: Describes the paper's cohort.}

bortsova.table1: {notebook: stroke_risk, function: report.paper.baseline.baseline_table, shows: [baseline]}
bortsova.table2: {notebook: icac_evaluate, function: icac.evaluation.scores.evaluate_icac, shows: [table2]}
bortsova.table3: {notebook: icac_visual_review, function: icac.evaluation.grades.count_grades, shows: [table3], note: "Its P values are recomputed in [the checks](../notebooks/statistics_checks.ipynb)."}
bortsova.table_e1: {notebook: icac_evaluate, function: icac.evaluation.scores.evaluate_icac, shows: [table_e1]}
bortsova.table_e2: {notebook: icac_external, function: icac.evaluation.external_tables.ExternalTest.table_e2, shows: [table_e2]}
bortsova.folds: {notebook: icac_evaluate, function: icac.evaluation.scores.across_folds, shows: [folds]}
bortsova.figure1: {notebook: stroke_risk, function: tables.survival.read_survival, shows: [flow]}
bortsova.figure2: {notebook: icac_method, function: icac.segment.segment_icac, shows: [alignment, probabilities, volumes], private: false}
bortsova.figure3: {notebook: icac_evaluate, function: report.figures.calcium_scores.curve_plot, shows: [curves]}
bortsova.figure4: {notebook: agreement, function: stats.agreement.bland_altman, shows: [bland_altman]}
bortsova.figure5: {notebook: icac_evaluate, function: report.figures.calcium_scores.example_plot, shows: [examples]}
bortsova.figure_e1: {notebook: icac_visual_review, function: icac.evaluation.review.sample_regions, shows: [regions]}
bortsova.figure_e2: {notebook: icac_external, function: report.figures.calcium_scores.slice_plot, shows: [kernels]}
bortsova.figure_e3: &sharp {notebook: icac_external, function: icac.evaluation.external.validate_externally, shows: [examples]}
bortsova.figure_e4: *sharp
bortsova.figure_e5: {notebook: icac_lesions, function: icac.evaluation.lesions.histograms, shows: [histograms]}
bortsova.figure_e6: {notebook: icac_lesions, function: icac.evaluation.lesion_risk.lesion_risk, shows: [excluded, false_removed]}
bortsova.figure_e7: {notebook: icac_lesions, function: icac.evaluation.lesion_risk.lesion_risk, shows: [dense_added, faint_added]}

bortsova.recall: &recall {notebook: icac_evaluate, function: icac.evaluation.scores.summarise_scores, formula: metrics.overlap.Overlap.sensitivity, note: A short cross-validation on simulated heads.}
bortsova.precision: &precision {<<: *recall, formula: metrics.overlap.Overlap.precision}
bortsova.f1: {<<: *recall, formula: metrics.overlap.Overlap.dice}
bortsova.observer_recall: {<<: *recall, note: A simulated observer.}
bortsova.observer_precision: {<<: *precision, note: A simulated observer.}
bortsova.seconds: {private: false, note: "A time on the authors' hardware. Ours is [a ratio to a baseline](speed.md)."}

bortsova.icc: &icc {notebook: agreement, function: stats.agreement.icc, formula: stats.agreement._icc, note: The simulation was set to the published value.}
bortsova.observer_icc: *icc
bortsova.spearman: &spearman {notebook: agreement, function: stats.agreement.spearman, formula: stats.agreement._spearman}
bortsova.observer_spearman: *spearman
bortsova.icc_p: &compared {notebook: agreement, function: stats.raters.Agreement.comparison, formula: stats.bootstrap.Estimate.p}
bortsova.spearman_p: *compared

bortsova.review_preferred: &review {notebook: paper_audit, function: book.audit.bortsova.check_review}
bortsova.review_p: {<<: *review, formula: stats.paired.wilcoxon_grades, private: false}

bortsova.hr_presence_automatic: &hazard {notebook: stroke_risk, function: stats.survival.estimate_risk, formula: stats.cox.fit_cox}
bortsova.hr_presence_manual: *hazard
bortsova.hr_presence_p: &hazard_p {<<: *hazard, formula: stats.bootstrap.Estimate.p}
bortsova.hr_per_sd_automatic: &set_hazard {<<: *hazard, note: The simulation was set to the published manual value.}
bortsova.hr_per_sd_manual: *set_hazard
bortsova.hr_per_sd_p: *hazard_p
bortsova.hr_dense_added: &lesion_risk {notebook: icac_lesions, function: icac.evaluation.lesion_risk.lesion_risk, note: "From a simulated table of lesions, without scans."}
bortsova.hr_faint_added: *lesion_risk
bortsova.hr_2012_automatic: &uncut {<<: *lesion_risk, shows: [hazard_ratios], note: The simulated follow-up is not cut at a date.}
bortsova.hr_2012_manual: *uncut
bortsova.hr_2012_p: {<<: *lesion_risk, shows: [hazard_ratios]}

bortsova.external_failures: &external {notebook: icac_external, function: icac.evaluation.external.validate_externally, note: "Aligned by our search, not as in the paper."}
bortsova.external_sigma: {<<: *external, formula: icac.evaluation.external._best_sigma, note: "Our pixels are larger than those of the paper."}
bortsova.external_tuning: {<<: *external, shows: [flow], note: ""}
bortsova.external_icc: &external_agreement {notebook: icac_external, function: icac.evaluation.external_tables.ExternalTest.agreement_table, note: From a few simulated scans.}
bortsova.external_spearman: *external_agreement
bortsova.external_icc_unsmoothed: *external_agreement
bortsova.external_spearman_unsmoothed: *external_agreement

bortsova.lesion_median_hu: {notebook: icac_lesions, function: icac.evaluation.lesions.lesion_edges, note: "From a simulated table of lesions, without scans."}
bortsova.false_lesion_share: &lesions {notebook: icac_lesions, function: icac.evaluation.lesions.lesion_summary, note: From the few lesions of a short cross-validation.}
bortsova.missed_lesion_share: *lesions

bortsova.with_icac: &bortsova_input {notebook: paper_audit, function: book.audit.bortsova.check_cohort, input: true}
bortsova.age_abstract: *bortsova_input
bortsova.age_results: *bortsova_input
bortsova.without_icac: &cohort {<<: *bortsova_input, input: false}
bortsova.women: *cohort
bortsova.scanner64: *cohort
bortsova.subset_women: *cohort
bortsova.subset_scanner64: *cohort
bortsova.false_regions_automatic: *review
bortsova.false_regions_manual: *review
bortsova.missed_regions_automatic: *review
bortsova.missed_regions_manual: *review
