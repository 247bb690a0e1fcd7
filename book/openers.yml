# The figure that the book repeats under a chapter's first paragraph; of several, the first that was
# made. A chapter that is not listed gets its first figure. One that stands within about two screens
# of the top is not repeated.
agreement: [bland_altman]
annotation: [clicks]
experiments: [thickness]
icac_evaluate: [examples]
icac_lesions: [lesion_points]
icac_method: [real_calcium, baseline]
stroke_risk: [forest]
vessels_evaluate: [dice]
vessels_method: [result]
vessels_stroke: [arteries]
vessels_train: [importance]
