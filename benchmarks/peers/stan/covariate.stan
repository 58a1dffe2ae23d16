// Each pattern's log odds are computed at G values of the covariate, and `basis` interpolates them to the cases,
// which are sorted by pattern.
functions {
#include quadrature.stan
}
data {
  int P, J, Q, C, G;
  matrix[P, J] Y;
  array[P] int count;
  vector[G] knots;
  matrix[C, G] basis;
  row_vector[Q] nodes;
  vector[Q] weights;
}
transformed data {
  matrix[P, J] N = 1 - Y;
  array[P] int last = cumulative_sum(count);
}
parameters {
#include rates.stan
  vector<lower=0>[2] loading;
  vector[J] slope;
}
model {
  vector[J] probit = inv_Phi(sensitivity);
  vector[P] negative = log1m(prevalence) + log(integrated(N, Y, specificity, loading[1], nodes, weights));
  matrix[P, G] log_odds;
  for (g in 1 : G) {
    log_odds[ : , g] = log(prevalence * integrated(Y, N, Phi(probit + slope * knots[g]), loading[2], nodes, weights))
                       - negative;
  }
  for (p in 1 : P) {
    target += count[p] * negative[p] + sum(log1p_exp(basis[last[p] - count[p] + 1 : last[p]] * log_odds[p]'));
  }
  loading ~ std_normal();
  slope ~ std_normal();
#include rate_priors.stan
}
