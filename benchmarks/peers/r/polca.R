# poLCA takes one row for each case, with results coded 1 and 2.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(poLCA))
table <- read.csv(arguments[1])
cases <- table[rep(seq_len(nrow(table)), table$count), names(table) != "count"] + 1
formula <- as.formula(sprintf("cbind(%s) ~ 1", paste(names(cases), collapse = ", ")))
set.seed(as.integer(arguments[3]))
seconds <- system.time(
  fit <- poLCA(formula, cases, nclass = 2, nrep = as.integer(arguments[2]), calc.se = FALSE, verbose = FALSE)
)[["elapsed"]]
cat(sprintf("\n%.6f %.6f\n", seconds, fit$llik))
