// What a generated .cu file includes. nvcc compiles it for a device, and a host compiler with
// -DSURELOOP_EMULATE for the emulator. docs/internals/cuda-runtime.md is its manual.
#pragma once

#include "sureloop/cuda/contract.h"
#include "sureloop/cuda/copies.h"
#include "sureloop/cuda/grid.h"
#include "sureloop/cuda/packs.h"
#include "sureloop/cuda/platform.h"
#include "sureloop/cuda/queue.h"
#include "sureloop/cuda/scratch.h"
#include "sureloop/cuda/team.h"
#include "sureloop/cuda/warp.h"
#include "sureloop/float_formats.h"
#include "sureloop/kernel.h"
#include "sureloop/maths.h"
