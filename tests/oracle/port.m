% The ridge step in MATLAB or Octave, run on the exported cases.
mkdir('answers');
for file = dir('vectors/ridge_*.mat')'
  load(fullfile('vectors', file.name), 'S', 'Y', 'lambda_r');
  F = [S - mean(S, 2), sqrt(lambda_r) * eye(size(S, 1))];
  w = pinv(F') * [Y - mean(Y, 2), zeros(size(Y, 1), size(S, 1))]';
  b = mean(Y - w' * S, 2);
  save(fullfile('answers', file.name), 'w', 'b', '-v7');
end
