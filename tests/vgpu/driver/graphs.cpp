// Building graphs. A node can depend only on nodes that exist, so their order is a valid one.

#include <algorithm>

#include "tests/vgpu/driver/queue.h"

using namespace actuon::vgpu;

namespace {

/// Where a new node goes, as the entry points all receive it.
struct Placement {
  CUgraphNode* node;
  CUgraph graph;
  const CUgraphNode* dependencies;
  std::size_t dependency_count;
};

void add_node(const Placement& placement, Work work, CUfunction function = nullptr) {
  std::vector<Node>& nodes = driver().graphs.get(placement.graph)->nodes;
  Node node{std::move(work), {}, function, reinterpret_cast<CUgraphNode>(new_handle_value())};
  for (std::size_t index = 0; index < placement.dependency_count; ++index) {
    CUgraphNode wanted = (&required(placement.dependencies))[index];
    const auto found = std::find_if(nodes.rbegin(), nodes.rend(),
                                    [&](const Node& other) { return other.handle == wanted; });
    if (found == nodes.rend()) {
      fail(CUDA_ERROR_INVALID_VALUE, "dependency %zu is not a node of this graph", index);
    }
    if (!node.dependencies.insert(nodes.rend() - found - 1).second) {
      fail(CUDA_ERROR_INVALID_VALUE, "dependency %zu is listed twice", index);
    }
  }
  required(placement.node) = node.handle;
  nodes.push_back(std::move(node));
}

/// For both versions of the parameters, which begin alike.
template <typename Parameters>
CUresult add_kernel_node(const char* name, const Placement& placement,
                         const Parameters* parameters) {
  return call(name, [&] {
    const Parameters& kernel = required(parameters);
    add_node(placement,
             prepare_launch(kernel.func, {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                            {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                            kernel.sharedMemBytes, kernel.kernelParams, kernel.extra),
             kernel.func);
  });
}

void check_node(CUcontext context, std::uint64_t width, std::uint64_t height) {
  if (context != current_context().handle) {
    fail(CUDA_ERROR_INVALID_VALUE, "the node's context is not the current one");
  }
  if (width == 0 || height == 0) {
    fail(CUDA_ERROR_INVALID_VALUE, "the node covers no bytes");
  }
}

void find_paths(ExecutableGraph& graph) {
  const std::size_t count = graph.nodes.size();
  graph.ancestors.resize(count);
  graph.has_peer.resize(count);
  for (std::size_t index = 0; index < count; ++index) {
    std::vector<std::uint64_t>& ancestors = graph.ancestors[index];
    ancestors.resize(index / 64 + 1);
    for (const std::size_t dependency : graph.nodes[index].dependencies) {
      const std::vector<std::uint64_t>& inherited = graph.ancestors[dependency];
      std::transform(inherited.begin(), inherited.end(), ancestors.begin(), ancestors.begin(),
                     std::bit_or<>());
      ancestors[dependency / 64] |= std::uint64_t{1} << dependency % 64;
    }
    for (std::size_t earlier = 0; earlier < index; ++earlier) {
      if (!graph.has_path(earlier, index)) {
        graph.has_peer[earlier] = true;
        graph.has_peer[index] = true;
        ++driver().counters.unordered_node_pairs;
      }
    }
  }
}

void check_functions(const std::vector<Node>& nodes, const Context& context) {
  for (const Node& node : nodes) {
    if (node.function != nullptr) {
      driver().functions.get(node.function, context);
    }
  }
}

std::string describe(const ExecutableGraph& graph, std::size_t index) {
  const Work& work = graph.nodes[index].work;
  if (const auto* launch = std::get_if<Launch>(&work)) {
    return format("node %zu (kernel %s)", index, launch->kernel->name.c_str());
  }
  return format("node %zu (%s)", index, std::holds_alternative<Copy>(work) ? "copy" : "memset");
}

void check_against_peers(const ExecutableGraph& graph, const std::vector<Footprint>& footprints,
                         std::size_t index) {
  for (std::size_t earlier = 0; earlier < index; ++earlier) {
    if (graph.has_path(earlier, index)) {
      continue;
    }
    if (const auto conflict = footprints[earlier].conflict_with(footprints[index])) {
      fail(CUDA_ERROR_LAUNCH_FAILED, "graph race: %s %s and %s %s %s, with no path between them",
           describe(graph, earlier).c_str(), conflict->this_writes ? "writes" : "reads",
           describe(graph, index).c_str(), conflict->other_writes ? "writes" : "reads",
           driver().memory.describe(conflict->address).c_str());
    }
  }
}

}  // namespace

void actuon::vgpu::run_graph(const ExecutableGraph& graph) {
  GlobalMemory& memory = driver().memory;
  std::vector<Footprint> footprints(graph.nodes.size());
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    if (!graph.nodes[index].enabled) {
      continue;
    }
    const Work& work = graph.nodes[index].work;
    if (graph.has_peer[index]) {
      memory.begin_footprint();
    }
    try {
      run_work(work);
    } catch (Error& error) {
      error.text += "\n  in graph " + describe(graph, index);
      throw;
    }
    driver().counters.kernel_nodes_run += std::holds_alternative<Launch>(work) ? 1 : 0;
    if (graph.has_peer[index]) {
      footprints[index] = memory.end_footprint();
      check_against_peers(graph, footprints, index);
    }
  }
}

extern "C" {

CUresult cuGraphCreate(CUgraph* handle, unsigned flags) {
  return call(__func__, [&] {
    check_flags(flags, 0);
    CUgraph& result = required(handle);
    result = driver().graphs.add(std::make_shared<Graph>());
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return call(__func__, [&] {
    driver().graphs.get(handle);
    driver().graphs.objects.erase(handle);
  });
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
  return add_kernel_node(__func__, {node, graph, dependencies, count}, parameters);
}

#undef cuGraphAddKernelNode
[[gnu::visibility("default")]] CUresult cuGraphAddKernelNode(
    CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, size_t count,
    const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return add_kernel_node(__func__, {node, graph, dependencies, count}, parameters);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_MEMCPY3D* description, CUcontext context) {
  return call(__func__, [&] {
    const Copy copy = prepare_copy(required(description));
    check_node(context, copy.width, copy.height);
    add_node({node, graph, dependencies, count}, copy);
  });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS* description,
                              CUcontext context) {
  return call(__func__, [&] {
    const Fill fill = prepare_fill(required(description));
    check_node(context, fill.width, fill.height);
    add_node({node, graph, dependencies, count}, fill);
  });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                             size_t count) {
  return call(__func__, [&] { add_node({node, graph, dependencies, count}, {}); });
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* handles, size_t* count) {
  return call(__func__, [&] {
    const std::vector<Node>& nodes = driver().graphs.get(handle)->nodes;
    const std::size_t capacity = handles != nullptr ? required(count) : 0;
    for (std::size_t index = 0; index < capacity; ++index) {
      handles[index] = index < nodes.size() ? nodes[index].handle : nullptr;
    }
    required(count) = handles != nullptr ? std::min(capacity, nodes.size()) : nodes.size();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return call(__func__, [&] {
    Context& context = current_context();
    check_flags(flags, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    CUgraphExec& result = required(handle);
    const auto executable = std::make_shared<ExecutableGraph>(
        ExecutableGraph{&context, driver().graphs.get(graph)->nodes});
    check_functions(executable->nodes, context);
    find_paths(*executable);
    result = driver().executable_graphs.add(executable);
    ++driver().counters.graphs_instantiated;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return release_call(__func__, [&](Context& context) {
    driver().executable_graphs.get(handle, context);
    driver().executable_graphs.objects.erase(handle);
  });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode node, unsigned enabled) {
  return call(__func__, [&] {
    // Launches that are already queued keep the graph as it was.
    const auto changed = std::make_shared<ExecutableGraph>(
        *driver().executable_graphs.get(handle, current_context()));
    const auto is_wanted = [&](const Node& other) { return other.handle == node; };
    const auto in_original = [&](const auto& entry) {
      return std::any_of(entry.second->nodes.begin(), entry.second->nodes.end(), is_wanted);
    };
    const auto found = std::find_if(changed->nodes.begin(), changed->nodes.end(), is_wanted);
    const auto& graphs = driver().graphs.objects;
    if (found == changed->nodes.end() || std::none_of(graphs.begin(), graphs.end(), in_original)) {
      fail(CUDA_ERROR_INVALID_VALUE, "expected a node of the live graph that was instantiated");
    }
    found->enabled = enabled != 0;
    driver().executable_graphs.objects[handle] = changed;
  });
}

CUresult cuGraphUpload(CUgraphExec handle, CUstream stream_handle) {
  return call(__func__, [&] {
    const std::shared_ptr<Stream> stream = find_stream(stream_handle);
    driver().executable_graphs.get(handle, *stream->context);
    if (stream->capture != nullptr) {
      spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "uploading a graph is illegal during capture");
    }
    submit(stream, {});
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return call(__func__, [&] {
    const std::shared_ptr<Stream> stream = find_stream(stream_handle);
    const auto& graph = driver().executable_graphs.get(handle, *stream->context);
    if (stream->capture != nullptr) {
      spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "launching a graph is illegal during capture");
    }
    check_functions(graph->nodes, *stream->context);
    submit(stream, {.graph = graph, .hangs = take_hang()});
    ++driver().counters.graph_launches;
  });
}

}  // extern "C"
