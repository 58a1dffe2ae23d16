// Each item lists its R ratings as positions among the J negative and J positive results.
data {
  int P, J, R;
  array[P, R] int ratings;
  vector[P] count;
  vector[2 * J] totals;
}
transformed data {
  vector[P * R] ones = rep_vector(1, P * R);
  array[P * R] int columns = to_array_1d(ratings);
  array[P + 1] int starts = linspaced_int_array(P + 1, 1, P * R + 1);
  for (i in 1 : P * R) columns[i] += 1;
}
parameters {
#include rates.stan
}
model {
  vector[2 * J] negative = log(append_row(specificity, 1 - specificity));
  vector[2 * J] evidence = log(append_row(1 - sensitivity, sensitivity)) - negative;
  vector[P] log_ratio = csr_matrix_times_vector(P, 2 * J, ones, columns, starts, evidence);
  target += sum(count) * log1m(prevalence) + dot_product(totals, negative);
  target += dot_product(count, log1p_exp(logit(prevalence) + log_ratio));
#include rate_priors.stan
}
