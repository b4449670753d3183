"""Lean rules, which //:defs.bzl publishes."""

load("//tools/rules/private:lean_library.bzl", _lean_library = "lean_library")
load("//tools/rules/private:sureloop_proof_test.bzl", _sureloop_proof_test = "sureloop_proof_test")

lean_library = _lean_library
sureloop_proof_test = _sureloop_proof_test
