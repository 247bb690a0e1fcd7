# Gives the values in test_against_r.py: Rscript against_r.R <lifelines>/datasets/gbsg2.csv
library(survival)
library(cmprsk)
options(digits = 8)
d <- read.csv(commandArgs(TRUE)[1])
d$months <- ceiling(d$time / 30)
d$status <- ifelse(d$cens == 1, 1, ifelse(d$tsize %% 2 == 0, 2, 0))
d$nodes <- d$pnodes - 1
cuts <- quantile(d$nodes[d$nodes > 0], c(1, 2) / 3)
d$group <- cut(d$nodes, c(-1, 0, cuts, Inf))
print(table(d$group, d$status))

for (covariates in c("age", "age + horTh + tgrade")) {
  fit <- function(term) coxph(as.formula(paste("Surv(months, status == 1) ~", covariates, term)), d)
  for (term in c("I(nodes > 0)", "scale(nodes)", "scale(log1p(nodes))", "group", "as.integer(group)")) {
    table <- summary(fit(paste("+", term)))$coefficients
    print(tail(table[, c(2, 5)], if (term == "group") 3 else 1))
  }
}
without <- coxph(Surv(months, status == 1) ~ age + horTh + tgrade, d)
with <- coxph(Surv(months, status == 1) ~ age + horTh + tgrade + group, d)
print(cox.zph(with)$table)
both <- concordance(without, with)
print(c(coef(both), sd_of_difference = sqrt(c(-1, 1) %*% vcov(both) %*% c(-1, 1))))

curves <- summary(survfit(Surv(months, factor(status)) ~ group, d, conf.type = "log-log"), times = c(24, 60))
print(cbind(curves$n.risk[, 1], curves$pstate[, 2], curves$lower[, 2], curves$upper[, 2]))
print(1 - summary(survfit(Surv(months, status == 1) ~ group, d), times = 60)$surv)
print(survdiff(Surv(months, status == 1) ~ group, d)$chisq)
print(cuminc(d$months, d$status, d$group)$Tests)
