// The probability of each row of `hit` (1 where a result is correct), with the random effect integrated out.
vector integrated(data matrix hit, data matrix miss, vector rate, real loading, data row_vector nodes, data vector weights) {
  matrix[rows(rate), cols(nodes)] index = rep_matrix(inv_Phi(rate) * sqrt((1 + square(loading)) / 2), cols(nodes))
                                          + rep_vector(loading / sqrt2(), rows(rate)) * nodes;
  return exp(hit * log(erfc(-index) / 2) + miss * log(erfc(index) / 2)) * weights;
}
