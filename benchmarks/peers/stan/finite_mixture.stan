functions {
  // The probability of each row of `hit` (1 where a result is correct) when a share of cases is always called correctly.
  vector mixed(data matrix hit, data vector perfect, vector rate, real position) {
    real share = position * min(rate);
    vector[rows(rate)] accuracy = (rate - share) / (1 - share);
    return share * perfect + exp(hit * logit(accuracy) + (sum(log1m(accuracy)) + log1m(share)));
  }
}
data {
  int P, J;
  matrix[P, J] Y;
  vector[P] count, all_negative, all_positive;
}
transformed data {
  matrix[P, J] N = 1 - Y;
}
parameters {
#include rates.stan
  vector<lower=0, upper=1>[2] position;
}
model {
  vector[P] cell = (1 - prevalence) * mixed(N, all_negative, specificity, position[1])
                   + prevalence * mixed(Y, all_positive, sensitivity, position[2]);
  target += dot_product(count, log(cell));
#include rate_priors.stan
}
