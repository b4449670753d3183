bcr_test_module:
  module_path: tests/e2e
  matrix:
    platform: [ubuntu2404]
    bazel: [7.x]
  tasks:
    kernels_in_cpp:
      name: Kernels in a C++ build
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_targets:
        - //controller:all
        - //solver:agreement_test
        - //solver:solver_test
