// Tables have the first three waves down and the last three across, so errors act by two small products.
data {
  int H, K;
  matrix[H * H, 2 * K] steps;
  matrix[H * H, 4] outcomes;
  vector[H * H] count;
}
transformed data {
  int J = 1;
}
parameters {
  vector<lower=0, upper=1>[K] transition;
  vector<lower=0, upper=1>[J] sensitivity, specificity;
}
model {
  matrix[H, H] path = to_matrix(exp(steps * log(append_row(1 - transition, transition))), H, H, 0);
  vector[4] rates = [specificity[1], 1 - specificity[1], 1 - sensitivity[1], sensitivity[1]]';
  matrix[H, H] emission = to_matrix(exp(outcomes * log(rates)), H, H, 0);
  target += dot_product(count, log(to_vector(emission * path' * emission')));
#include rate_priors.stan
}
