// Random graphs of every operator.
#pragma once

#include "tools/compiler/builder.h"

namespace actuon::compiler {

/// The seed also chooses the type of the products and the format of the weights. Half the graphs
/// have float32 products, and half have a prompt.
Traced random_graph(unsigned seed);

}  // namespace actuon::compiler
