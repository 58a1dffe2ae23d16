functions {
  // The probability of each row of `hit` (1 where a result is correct) when the first two results covary.
  vector paired(data matrix hit, data vector sign, vector rate, real position) {
    int J = rows(rate);
    real least = fmax(0, rate[1] + rate[2] - 1);
    real covariance = least + position * (fmin(rate[1], rate[2]) - least) - rate[1] * rate[2];
    return (exp(hit[ : , 1 : 2] * logit(rate[1 : 2]) + sum(log1m(rate[1 : 2]))) + sign * covariance)
           .* exp(hit[ : , 3 : J] * logit(rate[3 : J]) + sum(log1m(rate[3 : J])));
  }
}
data {
  int P, J;
  matrix[P, J] Y;
  vector[P] count, sign;
}
transformed data {
  matrix[P, J] N = 1 - Y;
}
parameters {
#include rates.stan
  vector<lower=0, upper=1>[2] position;
}
model {
  vector[P] cell = (1 - prevalence) * paired(N, sign, specificity, position[1])
                   + prevalence * paired(Y, sign, sensitivity, position[2]);
  target += dot_product(count, log(cell));
#include rate_priors.stan
}
