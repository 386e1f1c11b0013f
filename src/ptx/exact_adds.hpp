// The rewrite for `samebits run`: every float add goes to a shadow.
#pragma once

#include "ptx/deferral.hpp"
#include "ptx/editor.hpp"

namespace samebits::ptx {

// The copy takes three more parameters: the shadow's address, its slot mask, and whether guards are on.
void make_adds_exact(const program& code, const deferral& plan, editor& copy);

}  // namespace samebits::ptx
