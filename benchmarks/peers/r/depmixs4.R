# depmixS4 takes one row for each wave of each case.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(depmixS4))
table <- read.csv(arguments[1])
cases <- table[rep(seq_len(nrow(table)), table$count), names(table) != "count"]
long <- data.frame(result = factor(as.vector(t(cases))))
model <- depmix(
  result ~ 1, data = long, nstates = 2, family = multinomial("identity"), ntimes = rep(ncol(cases), nrow(cases)),
  instart = c(0.5, 0.5), trstart = c(0.8, 0.2, 0.2, 0.8), respstart = c(0.9, 0.1, 0.2, 0.8)
)
seconds <- system.time(
  fitted <- fit(model, verbose = FALSE, emcontrol = em.control(random.start = FALSE))
)[["elapsed"]]
cat(sprintf("\n%.6f %.6f\n", seconds, as.numeric(logLik(fitted))))
