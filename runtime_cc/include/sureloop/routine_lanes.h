// Stacks of small real matrices, with one matrix in each lane of a vector. No step branches on a
// cell. Pivots and signs are those of the routines for one matrix.
#pragma once

#include "sureloop/routine_matrix.h"

namespace sl::routines::lanes {
namespace {

constexpr i64 kOrder = 8;

inline bool suits(i64 count, i64 rows, i64 columns) {
  return count >= 4 && rows <= kOrder && columns <= kOrder;
}

// The same cells of a few neighbouring items, which have room for two matrices side by side.
struct Group {
  i64 first, count;
  Doubles at[kOrder][2 * kOrder];

  // Spare lanes repeat the last item.
  [[gnu::noinline]] void read(const auto& stack, i64 left = 0) {
    for (i64 lane = 0; lane < kDoubles; ++lane) {
      const auto item = stack[first + lesser(lane, count - 1)];
      for (i64 i = 0; i < stack.rows; ++i) {
        double* row = reinterpret_cast<double*>(at[i] + left) + lane;
        for (i64 j = 0; j < stack.columns; ++j) row[j * kDoubles] = item.get(i, j);
      }
    }
  }

  [[gnu::noinline]] void write(const auto& stack, i64 left = 0) const {
    for (i64 lane = 0; lane < count; ++lane) {
      const auto item = stack[first + lane];
      for (i64 i = 0; i < stack.rows; ++i) {
        const double* row = reinterpret_cast<const double*>(at[i] + left) + lane;
        for (i64 j = 0; j < stack.columns; ++j) item.set(i, j, row[j * kDoubles]);
      }
    }
  }

  // Factors n rows of that width. It counts the zero pivots, and leaves the rows that were
  // exchanged in `pivots`.
  [[gnu::noinline]] Doubles eliminate(i64 n, i64 width, Doubles* pivots) {
    Doubles zeros{};
    for (i64 k = 0; k < n; ++k) {
      Doubles best = splat<Doubles>(double(k)), largest = abs(at[k][k]);
      for (i64 i = k + 1; i < n; ++i) {
        const auto wins = abs(at[i][k]) > largest;
        best = wins ? splat<Doubles>(double(i)) : best, largest = wins ? abs(at[i][k]) : largest;
      }
      pivots[k] = best;
      for (i64 i = k + 1; i < n; ++i) {
        const auto moves = best == double(i);
        for (i64 j = 0; j < width; ++j) {
          const Doubles top = at[k][j], low = at[i][j];
          at[k][j] = moves ? low : top, at[i][j] = moves ? top : low;
        }
      }
      const Doubles is_zero = largest == 0 ? Doubles{} + 1 : Doubles{};
      zeros += is_zero;
      for (i64 i = k + 1; i < n; ++i) {
        const Doubles factor = at[i][k] /= at[k][k] + is_zero;
        for (i64 j = k + 1; j < width; ++j) at[i][j] -= factor * at[k][j];
      }
    }
    return zeros;
  }

  void substitute(i64 n, i64 width) {
    for (i64 k = n - 1; k >= 0; --k) {
      for (i64 j = n; j < width; ++j) {
        const Doubles x = at[k][j] /= at[k][k];
        for (i64 i = 0; i < k; ++i) at[i][j] -= at[i][k] * x;
      }
    }
  }

  // Cholesky's, from the upper triangle. It counts the pivots that are not positive.
  Doubles take_root(i64 n) {
    Doubles failures{};
    for (i64 k = 0; k < n; ++k) {
      failures = at[k][k] <= 0 ? failures + 1 : failures;
      const Doubles root = at[k][k] = sqrt(at[k][k]);
      for (i64 j = k + 1; j < n; ++j) at[k][j] /= root;
      for (i64 i = k + 1; i < n; ++i) {
        for (i64 j = i; j < n; ++j) at[i][j] -= at[k][i] * at[k][j];
        at[i][k] = Doubles{};
      }
    }
    return failures;
  }

  // Leaves R, with that many columns of Q from kOrder on.
  void triangulate(i64 m, i64 n, i64 wanted) {
    Doubles weights[kOrder];
    const auto reflect = [&](i64 k, i64 start, i64 stop) {
      for (i64 j = start; j < stop; ++j) {
        Doubles along = at[k][j];
        for (i64 i = k + 1; i < m; ++i) along += at[i][k] * at[i][j];
        at[k][j] -= along *= weights[k];
        for (i64 i = k + 1; i < m; ++i) at[i][j] -= along * at[i][k];
      }
    };
    for (i64 k = 0; k < lesser(m, n); ++k) {
      const Doubles top = at[k][k];
      Doubles most{}, squares{};
      for (i64 i = k + 1; i < m; ++i) most = abs(at[i][k]) <= most ? most : abs(at[i][k]);
      const auto stays = most == 0;
      most = abs(top) > most ? abs(top) : most;
      // The column is scaled, so that its squares neither overflow nor vanish.
      const Doubles one = Doubles{} + 1;
      const Doubles scale = most > 0x1p300 ? one * 0x1p-600 : most < 0x1p-300 ? one * 0x1p600 : one;
      for (i64 i = k; i < m; ++i) at[i][k] *= scale, squares += at[i][k] * at[i][k];
      const Doubles image = -copysign(sqrt(squares), top), gap = stays ? one : at[k][k] - image;
      for (i64 i = k + 1; i < m; ++i) at[i][k] /= gap;
      weights[k] = stays ? Doubles{} : -gap / image, at[k][k] = stays ? top : image / scale;
      reflect(k, k + 1, n);
    }
    for (i64 i = 0; i < m; ++i) {
      for (i64 j = 0; j < wanted; ++j) at[i][kOrder + j] = splat<Doubles>(double(i == j));
    }
    for (i64 k = lesser(m, n) - 1; k >= 0; --k) {
      reflect(k, kOrder + k, kOrder + wanted);
      for (i64 i = k + 1; i < m; ++i) at[i][k] = Doubles{};
    }
  }

  void note(const auto& flags, Doubles failures) const {
    for (i64 lane = 0; lane < count; ++lane) flags[first + lane].set(0, 0, failures[lane] != 0);
  }
};

// Calls `body(group)` once the group has read its items.
template <class Body>
[[gnu::noinline]] sl_status for_each_group(Context* ctx, const auto& stack, const Body& body) {
  const i64 count = stack.count();
  const double cost = count * (20.0 + 4 * stack.rows * stack.columns);
  return parallel_for(ctx, (count + kDoubles - 1) / kDoubles, cost, [&](i64 begin, i64 end) {
    Group group;
    for (group.first = begin * kDoubles; group.first < end * kDoubles; group.first += kDoubles) {
      group.count = lesser(kDoubles, count - group.first);
      group.read(stack), body(group);
    }
    return SL_OK;
  });
}

}  // namespace
}  // namespace sl::routines::lanes
