"""What toolchains are made of."""

load("//tools/rules/private:emulated.bzl", _aarch64_test = "aarch64_test", _qemu_aarch64 = "qemu_aarch64")
load("//tools/rules/private:python_headers.bzl", _python_headers = "python_headers")
load("//tools/rules/private:sureloop_toolchain.bzl", _sureloop_toolchain = "sureloop_toolchain")

python_headers = _python_headers
sureloop_toolchain = _sureloop_toolchain
aarch64_test = _aarch64_test
qemu_aarch64 = _qemu_aarch64

string_flag = rule(
    implementation = lambda _ctx: [],
    doc = "A flag for config_setting.",
    build_setting = config.string(flag = True),
)
