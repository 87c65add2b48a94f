// All that the registration of emitted kernels needs.
#pragma once

#include "targets/host/elementwise.h"
#include "targets/host/rows.h"
