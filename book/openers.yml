# The figure that the book shows under a chapter's first paragraph; of several, the first that was
# made. From far below it is repeated, and from within about two screens it is moved. A chapter that
# is not listed gets its first figure, if that stands far below.
agreement: [bland_altman]
annotation: [clicks]
experiments: [thickness]
icac_apply: [most_doubtful]
icac_evaluate: [examples]
icac_lesions: [lesion_points]
icac_method: [real_calcium, baseline]
icac_train: [history]
icac_visual_review: [regions]
stroke_risk: [forest]
vessels_apply: [most_doubtful]
vessels_evaluate: [dice]
vessels_method: [result]
vessels_observers: [dice]
vessels_stroke: [arteries]
vessels_train: [roc]
