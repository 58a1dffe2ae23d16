functions {
#include quadrature.stan
}
data {
  int P, J, Q;
  matrix[P, J] Y;
  vector[P] count;
  row_vector[Q] nodes;
  vector[Q] weights;
}
transformed data {
  matrix[P, J] N = 1 - Y;
}
parameters {
#include rates.stan
  vector<lower=0>[2] loading;
}
model {
  vector[P] cell = (1 - prevalence) * integrated(N, Y, specificity, loading[1], nodes, weights)
                   + prevalence * integrated(Y, N, sensitivity, loading[2], nodes, weights);
  target += dot_product(count, log(cell));
  loading ~ std_normal();
#include rate_priors.stan
}
