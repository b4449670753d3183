/* A whole program with no C library. Its status is the number of the check that fails. */
#include "controller/control.h"

static int run(void) {
  static char scratch[4096];
  static sl_context context = {.struct_size = sizeof(sl_context)};
  static const double gain_cells[] = {2, 0, 0, 2}, state_cells[] = {1.3, -3.1};
  static const int64_t shape[] = {2, 2};
  double cells[2];
  const sl_array gain = sl_make_array(gain_cells, SL_F64, 2, shape, NULL);
  const sl_array state = sl_make_array(state_cells, SL_F64, 1, shape, NULL);
  const sl_array command = sl_make_array(cells, SL_F64, 1, shape, NULL);
  if (control_step(&context, &gain, &state, &command) != SL_MEMORY_ERROR) return 1;
  context.scratch = scratch + 1;
  context.scratch_size = control_step_scratch_size(2);
  if (context.scratch_size >= sizeof scratch) return 2;
  if (control_step(&context, &gain, &state, &state) != SL_CONTRACT_ERROR) return 3;
  if (control_step(&context, &gain, &state, &command) != SL_OK) return 4;
  return cells[0] == 5 && cells[1] == -13 ? 0 : 5;
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer)) void _start(void) {
  __asm__ volatile("syscall" : : "a"(60), "D"(run()));
}
#else
void _start(void) {
  const long status = run();
  __asm__ volatile("mov x0, %0; mov x8, 93; svc 0" : : "r"(status) : "x0", "x8");
}
#endif
