# The native part of `pip install`. Everything else is built with Bazel.
cmake_minimum_required(VERSION 3.18...3.31)
project(sureloop LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS py_bindings/native/*.cc runtime_cc/src/*.cc)
# NOMINSIZE keeps nanobind from compiling the call path and the thread pool with -Os.
nanobind_add_module(_native NB_STATIC NOMINSIZE ${sources})
target_compile_features(_native PRIVATE cxx_std_20)
target_include_directories(_native PRIVATE . runtime_cc/include)
target_link_libraries(_native PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

install(TARGETS _native LIBRARY DESTINATION sureloop)
install(DIRECTORY runtime_cc/include runtime_cc/src DESTINATION sureloop)
install(DIRECTORY py_bindings/native py_bindings/extension DESTINATION sureloop/py_bindings)
install(DIRECTORY runtime_cuda/include/ DESTINATION sureloop/cuda_include)
install(DIRECTORY proofs DESTINATION sureloop FILES_MATCHING PATTERN "*.lean")
install(FILES examples/tour.py examples/workloads.py DESTINATION sureloop/examples)
