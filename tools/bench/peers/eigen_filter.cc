// The filter of examples/kalman_filter.py in Eigen, with every matrix on the stack.

#include <Eigen/Dense>

namespace {

using Eigen::Map;
using Eigen::Matrix;
using Eigen::Matrix3d;
using Eigen::Quaterniond;
using Eigen::Vector3d;
using Square = Matrix<double, 15, 15>;
using State = Matrix<double, 16, 1>;

constexpr int kMostRows = 60;

Matrix3d Skew(const Vector3d& v) {
  return Matrix3d{{0, -v[2], v[1]}, {v[2], 0, -v[0]}, {-v[1], v[0], 0}};
}

Quaterniond Turn(const Vector3d& phi) {
  const double angle = phi.norm();
  return angle < 1e-12 ? Quaterniond::Identity()
                       : Quaterniond(Eigen::AngleAxisd(angle, phi / angle));
}

Quaterniond Attitude(const State& x) { return {x[6], x[7], x[8], x[9]}; }

void SetAttitude(State& x, const Quaterniond& q) { x.segment<4>(6) << q.w(), q.x(), q.y(), q.z(); }

void Predict(State& x, Square& spread, const Vector3d& acc, const Vector3d& gyro, double dt) {
  const Quaterniond q = Attitude(x), dq = Turn((gyro - x.segment<3>(13)) * dt);
  const Matrix3d r = q.toRotationMatrix();
  const Vector3d a = acc - x.segment<3>(10), world = r * a + Vector3d(0, 0, -9.81);
  Square f = Square::Identity();
  f.block<3, 3>(0, 3) = Matrix3d::Identity() * dt;
  f.block<3, 3>(3, 6) = -r * Skew(a) * dt;
  f.block<3, 3>(3, 9) = -r * dt;
  f.block<3, 3>(6, 6) = dq.toRotationMatrix().transpose();
  f.block<3, 3>(6, 12) = -Matrix3d::Identity() * dt;
  x.head<3>() += x.segment<3>(3) * dt + 0.5 * world * dt * dt;
  x.segment<3>(3) += world * dt;
  SetAttitude(x, (q * dq).normalized());
  spread = f * spread * f.transpose();
  constexpr double kDrift[] = {1e-6, 1e-3, 1e-4, 1e-8, 1e-9};
  for (int i = 0; i < 15; ++i) spread(i, i) += kDrift[i / 3] * dt;
}

void Update(State& x, Square& spread, const double* marks, const double* seen, double sigma,
            int count) {
  using Rows = Matrix<double, Eigen::Dynamic, 15, 0, kMostRows, 15>;
  const Quaterniond q = Attitude(x);
  const Matrix3d back = q.toRotationMatrix().transpose();
  Rows h = Rows::Zero(3 * count, 15);
  Matrix<double, Eigen::Dynamic, 1, 0, kMostRows, 1> miss(3 * count);
  for (int i = 0; i < 3 * count; i += 3) {
    const Vector3d expected = back * (Vector3d(marks + i) - x.head<3>());
    h.block<3, 3>(i, 0) = -back;
    h.block<3, 3>(i, 6) = Skew(expected);
    miss.segment<3>(i) = Vector3d(seen + i) - expected;
  }
  const Rows hp = h * spread;
  Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, kMostRows, kMostRows> s = hp * h.transpose();
  s.diagonal().array() += sigma * sigma;
  const Rows gain = s.partialPivLu().solve(hp);
  const Matrix<double, 15, 1> dx = gain.transpose() * miss;
  x.head<6>() += dx.head<6>();
  SetAttitude(x, q * Turn(dx.segment<3>(6)));
  x.tail<6>() += dx.tail<6>();
  const Square a = Square::Identity() - gain.transpose() * h;
  spread = a * spread * a.transpose() + sigma * sigma * gain.transpose() * gain;
}

template <class Step>
void Repeat(double* state, double* rows, int steps, Step step) {
  Map<Matrix<double, 15, 15, Eigen::RowMajor>> given(rows);
  State x(state);
  Square spread = given;
  for (int i = 0; i < steps; ++i) step(x, spread, i);
  State::Map(state) = x;
  given = spread;
}

}  // namespace

extern "C" void predictions(double* state, double* rows, const double* acc, const double* gyro,
                            double dt, int steps, int) {
  Repeat(state, rows, steps, [&](State& x, Square& spread, int i) {
    Predict(x, spread, Vector3d(acc + 3 * i), Vector3d(gyro + 3 * i), dt);
  });
}

extern "C" void updates(double* state, double* rows, const double* marks, const double* seen,
                        double sigma, int steps, int count) {
  Repeat(state, rows, steps, [&](State& x, Square& spread, int i) {
    Update(x, spread, marks + 3 * count * i, seen + 3 * count * i, sigma, count);
  });
}
