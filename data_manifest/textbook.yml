# Worked examples with known answers, which the tests and the book's checks recompute.

shrout_fleiss:
  source: Shrout and Fleiss 1979, four judges on six targets
  answers: {icc: 0.2898}  # the paper prints .29
  columns:
    judge_1: [9, 6, 8, 7, 10, 6]
    judge_2: [2, 1, 4, 1, 5, 2]
    judge_3: [5, 3, 6, 2, 6, 4]
    judge_4: [8, 2, 8, 6, 9, 7]

bland_altman:
  source: Bland and Altman 1986, peak flow in l/min by two meters
  answers: {bias: -2.1176, sd: 38.7651}
  columns:
    wright: [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini_wright: [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]

rossi:
  source: Rossi's recidivism data, as shipped with lifelines; Cox coefficients with Efron's ties
  answers: {fin: -0.3794, age: -0.0574, race: 0.3139, wexp: -0.1498, mar: -0.4337, paro: -0.0849, prio: 0.0915}
