// `design` holds the P cells of the negative class, then those of the positive class.
data {
  int P, K;
  matrix[2 * P, K] design;
  vector[P] count;
}
parameters {
  vector[K] coefficient;
}
model {
  vector[2 * P] mass = exp(design * coefficient);
  target += dot_product(count, log(head(mass, P) + tail(mass, P))) - sum(count) * log(sum(mass));
  coefficient ~ normal(0, 2.5);
}
