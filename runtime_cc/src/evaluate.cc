#include "evaluate.h"

namespace sl::runtime {
namespace {

using Kind = Residue::Kind;
using Op = Formula::Op;

constexpr Residue kOpaque = {Kind::kOpaque, 0, 0, 0};
constexpr Residue kOverflow = {Kind::kOverflow, 0, 0, 0};

Residue linear(int unknown, int64_t slope, int64_t offset) {
  return {slope == 0 ? Kind::kConstant : Kind::kLinear, unknown, slope, offset};
}

Residue add(const Residue& a, const Residue& b, int sign) {
  if (a.kind == Kind::kOpaque || b.kind == Kind::kOpaque) return kOpaque;
  if (a.slope != 0 && b.slope != 0 && a.unknown != b.unknown) return kOpaque;
  const auto overflows = [=](int64_t x, int64_t y, int64_t* sum) {
    return sign > 0 ? __builtin_add_overflow(x, y, sum) : __builtin_sub_overflow(x, y, sum);
  };
  int64_t slope, offset;
  if (overflows(a.slope, b.slope, &slope) || overflows(a.offset, b.offset, &offset)) {
    return kOverflow;
  }
  return linear(a.slope != 0 ? a.unknown : b.unknown, slope, offset);
}

Residue scale(const Residue& a, int64_t factor) {
  if (a.kind == Kind::kOpaque && factor != 0) return kOpaque;
  int64_t slope, offset;
  if (__builtin_mul_overflow(a.slope, factor, &slope) ||
      __builtin_mul_overflow(a.offset, factor, &offset)) {
    return kOverflow;
  }
  return linear(a.unknown, slope, offset);
}

Residue floor_divide(const Residue& a, int64_t divisor) {
  if (divisor <= 0) return kOverflow;
  if (a.kind == Kind::kOpaque || a.slope % divisor != 0) return kOpaque;
  return linear(a.unknown, a.slope / divisor, a.offset / divisor - (a.offset % divisor < 0));
}

Residue apply(Op op, const Residue& a, const Residue& b) {
  if (op == Op::kAdd) return add(a, b, 1);
  if (op == Op::kSubtract) return add(a, b, -1);
  if (op == Op::kFloorDivide) return floor_divide(a, b.offset);
  if (b.kind == Kind::kConstant) return scale(a, b.offset);
  return a.kind == Kind::kConstant ? scale(b, a.offset) : kOpaque;
}

void collect_sizes(const Formula& formula, const Kernel& kernel, const Sizes& sizes,
                   Positions& found) {
  for (int i = 0; i < formula.length; ++i) {
    const int size = static_cast<int>(formula.terms[i].value);
    if (formula.terms[i].op != Op::kSize || !sizes.known.has(size) || found.has(size)) continue;
    found.add(size);
    const auto [parameter, axis] = sizes.sources[size];
    if (parameter == Sizes::kPassed) continue;
    collect_sizes(kernel.parameters.begin()[parameter].axes.begin()[axis], kernel, sizes, found);
  }
}

}  // namespace

Residue evaluate_compound(const Formula& formula, const Sizes& sizes) {
  Residue stack[Formula::kMaxTerms];
  stack[0] = evaluate_leaf(formula.terms[0], sizes);
  int top = 0;
  for (int i = 1; i < formula.length; ++i) {
    const Formula::Term& term = formula.terms[i];
    if (term.op == Op::kConstant || term.op == Op::kSize) {
      stack[++top] = evaluate_leaf(term, sizes);
    } else {
      --top;
      stack[top] = apply(term.op, stack[top], stack[top + 1]);
      if (stack[top].kind == Kind::kOverflow) return kOverflow;
    }
  }
  return stack[0];
}

Message explain_sizes(const Formula& formula, const Kernel& kernel, const Sizes& sizes) {
  Positions involved;
  collect_sizes(formula, kernel, sizes, involved);
  Message text;
  for (int size = 0; size < static_cast<int>(kernel.sizes.size()); ++size) {
    if (!involved.has(size)) continue;
    text.add(text.size() ? ", " : " (", kernel.sizes.begin()[size], " = ", sizes.values[size]);
    const int parameter = sizes.sources[size].parameter;
    if (parameter == Sizes::kPassed) {
      text.add(" as passed");
    } else {
      text.add(" from ", kernel.parameters.begin()[parameter].name);
    }
  }
  if (text.size()) text.add(")");
  return text;
}

}  // namespace sl::runtime
