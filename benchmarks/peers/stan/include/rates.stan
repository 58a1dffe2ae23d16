real<lower=0, upper=1> prevalence;
vector<lower=0, upper=1>[J] sensitivity, specificity;
