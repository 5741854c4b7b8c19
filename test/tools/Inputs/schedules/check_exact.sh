# check_exact.sh OPTION...: model.mlir reproduces the expected results of resize_example.py.
for case in random extreme; do
  sennit run model.mlir --input $case-x.npy --input $case-w.npy --output y.npy "$@" || exit 1
  cmp y.npy $case-y.npy || exit 1
done
