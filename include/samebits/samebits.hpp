// Every call on whole arrays. Kernels and threads of your own need only atomic.hpp, exact.hpp,
// fixed.hpp or block_bins.hpp.
#pragma once

#include "samebits/accumulator.hpp"
#include "samebits/buffer.hpp"
#include "samebits/context.hpp"
#include "samebits/histogram.hpp"
#include "samebits/reduce.hpp"
#include "samebits/round.hpp"
#include "samebits/scatter.hpp"
