# Where the book has its counterpart of each entry in published/. The fields are those of
# neurovasc.book.pages.ledger.Entry. An entry needs the paper's private data unless it says otherwise.

meijs.table1: {private: false, note: "A survey of other work, with nothing to recompute."}
meijs.table2: {notebook: vessels_observers, function: vessels.evaluation.observers.compare_observers, shows: [table2]}
meijs.table3: {notebook: vessels_evaluate, function: vessels.evaluation.cohort.evaluate_vessels, shows: [table3, table3_all_voxels]}
meijs.figure1: {notebook: simulation, function: simulate.vessels.perfusion.scan_perfusion, shows: [temporal_maximum]}
meijs.figure2: {notebook: simulation, function: simulate.vessels.decoys.place_implant, shows: [difficulties]}
meijs.figure3: {notebook: vessels_observers, function: report.figures.vessel_scores.box_plot, shows: [dice]}
meijs.figure4: {notebook: vessels_method, function: vessels.steps.temporal.temporal_images, shows: [temporal], note: "Motion only, without beam hardening."}
meijs.figure5: {notebook: vessels_method, function: report.pages.viewer.viewer, shows: [result], note: The viewer at the end turns the tree in 3D.}
meijs.figure6: {notebook: simulation, function: vessels.segment.segment_vessels, shows: [shunt], note: "Three cuts, without the 3D rendering."}
meijs.figure7: {notebook: vessels_method, function: report.pages.viewer.viewer, shows: [result], note: Zoom in on it in the viewer.}
meijs.figure8: {notebook: vessels_evaluate, function: report.figures.vessel_scores.box_plot, shows: [dice]}
meijs.figure9: {notebook: vessels_evaluate, function: report.figures.vessel_scores.box_plot, shows: [mhd]}
meijs.figure10: {notebook: vessels_method, function: vessels.steps.temporal.temporal_images, shows: [temporal]}
meijs.figure11: {notebook: simulation, function: simulate.vessels.perfusion.subvolumes, shows: [subvolumes], note: "As projections. The boxes are our reading of the paper's description."}
meijs.figure12: {notebook: vessels_evaluate, function: report.figures.flow.flow_chart, shows: [flow]}

meijs.dice: &vessel_score {notebook: vessels_evaluate, function: vessels.evaluation.scores.score_vessels}
meijs.hd: *vessel_score
meijs.mhd: *vessel_score
meijs.hd95: *vessel_score
meijs.cmd: *vessel_score
meijs.avd: *vessel_score
meijs.sensitivity: *vessel_score
meijs.specificity: *vessel_score
meijs.accuracy: *vessel_score
meijs.interobserver_dice: {notebook: vessels_observers, function: vessels.evaluation.observers.compare_observers}
meijs.failures: {notebook: vessels_evaluate, function: vessels.evaluation.cohort.evaluate_vessels}

meijs.men: &meijs_audit {notebook: paper_audit, function: book.audit.meijs.audit_meijs}
meijs.tested: *meijs_audit
meijs.component_volume: {<<: *meijs_audit, private: false}
meijs.patients: &meijs_input {<<: *meijs_audit, input: true}
meijs.excluded: *meijs_input
meijs.training: *meijs_input
meijs.annotated: *meijs_input
meijs.voxel: {<<: *meijs_input, private: false}
meijs.component_voxels: {<<: *meijs_input, private: false}
meijs.age: {note: Describes the paper's cohort.}

bortsova.table1: {notebook: stroke_risk, function: stats.describe.baseline_table, shows: [baseline]}
bortsova.table2: {notebook: icac_evaluate, function: icac.evaluation.scores.evaluate_icac, shows: [table2]}
bortsova.table3: {notebook: icac_visual_review, function: icac.evaluation.grades.count_grades, shows: [table3], note: "Its P values are recomputed in [the checks](../notebooks/statistics_checks.ipynb)."}
bortsova.table_e1: {notebook: icac_evaluate, function: icac.evaluation.scores.evaluate_icac, shows: [table_e1]}
bortsova.table_e2: {notebook: icac_external, function: icac.evaluation.external_tables.ExternalTest.table_e2, shows: [table_e2]}
bortsova.folds: {notebook: icac_evaluate, function: icac.evaluation.scores.across_folds, shows: [folds]}
bortsova.figure1: {notebook: stroke_risk, function: tables.survival.read_survival, shows: [flow]}
bortsova.figure2: {notebook: icac_method, function: icac.segment.segment_icac, shows: [alignment, probabilities, volumes], private: false}
bortsova.figure3: {notebook: icac_evaluate, function: report.figures.calcium_scores.curve_plot, shows: [curves]}
bortsova.figure4: {notebook: agreement, function: stats.agreement.bland_altman, shows: [bland_altman]}
bortsova.figure5: {notebook: icac_evaluate, function: report.figures.calcium_scores.slice_plot, shows: [examples]}
bortsova.figure_e1: {notebook: icac_visual_review, function: icac.evaluation.review.sample_regions, shows: [regions]}
bortsova.figure_e2: {notebook: icac_external, function: report.figures.calcium_scores.slice_plot, shows: [kernels]}
bortsova.figure_e3: &sharp {notebook: icac_external, function: icac.evaluation.external.validate_externally, shows: [examples]}
bortsova.figure_e4: *sharp
bortsova.figure_e5: {notebook: icac_lesions, function: icac.evaluation.lesions.histograms, shows: [histograms]}
bortsova.figure_e6: {notebook: icac_lesions, function: icac.evaluation.lesion_risk.lesion_risk, shows: [excluded]}
bortsova.figure_e7: {notebook: icac_lesions, function: icac.evaluation.lesion_risk.lesion_risk, shows: [dense_added]}

bortsova.recall: &calcium_score {notebook: icac_evaluate, function: icac.evaluation.scores.evaluate_icac}
bortsova.precision: *calcium_score
bortsova.f1: *calcium_score
bortsova.observer_recall: *calcium_score
bortsova.observer_precision: *calcium_score
bortsova.seconds: {private: false, note: "A time on the authors' hardware. Ours is a ratio to a baseline, from `benchmarks/`."}

bortsova.icc: &icc {notebook: agreement, function: stats.agreement.icc, note: The simulation was set to the published value.}
bortsova.observer_icc: *icc
bortsova.spearman: &spearman {notebook: agreement, function: stats.agreement.spearman}
bortsova.observer_spearman: *spearman
bortsova.icc_p: &compared {notebook: agreement, function: stats.raters.measure_agreement}
bortsova.spearman_p: *compared

bortsova.review_preferred: &bortsova_audit {notebook: paper_audit, function: book.audit.bortsova.audit_bortsova}
bortsova.review_p: {notebook: paper_audit, function: stats.paired.wilcoxon_grades, private: false}

bortsova.hr_presence_automatic: &hazard {notebook: stroke_risk, function: stats.survival.estimate_risk}
bortsova.hr_presence_manual: *hazard
bortsova.hr_presence_p: *hazard
bortsova.hr_per_sd_automatic: &set_hazard {<<: *hazard, note: The simulation was set to the published manual value.}
bortsova.hr_per_sd_manual: *set_hazard
bortsova.hr_per_sd_p: *hazard
bortsova.hr_dense_added: &lesion_risk {notebook: icac_lesions, function: icac.evaluation.lesion_risk.lesion_risk}
bortsova.hr_faint_added: *lesion_risk
bortsova.hr_2012_automatic: &uncut {<<: *lesion_risk, shows: [hazard_ratios], note: The simulated follow-up is not cut at a date.}
bortsova.hr_2012_manual: *uncut
bortsova.hr_2012_p: {<<: *lesion_risk, shows: [hazard_ratios]}

bortsova.external_failures: &external {notebook: icac_external, function: icac.evaluation.external.validate_externally}
bortsova.external_sigma: *external
bortsova.external_tuning: {<<: *external, shows: [flow]}
bortsova.external_icc: &external_agreement {notebook: icac_external, function: icac.evaluation.external_tables.ExternalTest.agreement_table}
bortsova.external_spearman: *external_agreement
bortsova.external_icc_unsmoothed: *external_agreement
bortsova.external_spearman_unsmoothed: *external_agreement

bortsova.lesion_median_hu: {notebook: icac_lesions, function: icac.evaluation.lesions.lesion_edges}
bortsova.false_lesion_share: &lesions {notebook: icac_lesions, function: icac.evaluation.lesions.lesion_summary}
bortsova.missed_lesion_share: *lesions

bortsova.with_icac: &bortsova_input {<<: *bortsova_audit, input: true}
bortsova.age_abstract: *bortsova_input
bortsova.age_results: *bortsova_input
bortsova.without_icac: *bortsova_audit
bortsova.women: *bortsova_audit
bortsova.scanner64: *bortsova_audit
bortsova.subset_women: *bortsova_audit
bortsova.subset_scanner64: *bortsova_audit
bortsova.false_regions_automatic: *bortsova_audit
bortsova.false_regions_manual: *bortsova_audit
bortsova.missed_regions_automatic: *bortsova_audit
bortsova.missed_regions_manual: *bortsova_audit
