// What the source that registers emitted kernels needs.
#pragma once

#include "targets/cuda/elementwise.h"
#include "targets/cuda/rows.h"
