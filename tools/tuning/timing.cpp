#include "tools/tuning/timing.h"

#include <cmath>

#include "backends/cuda/graph.h"
#include "platform/clock.h"
#include "tools/tuning/statistics.h"
#include "tools/tuning/timeline.h"

namespace actuon::tuning {
namespace {

/// Each step's closing event opens the next, so their times add up to the events' own.
TimedChunk lay_end_to_end(TimeSpan whole, std::span<const double> microseconds) {
  TimedChunk chunk{whole};
  std::int64_t now_ns = whole.start_ns;
  for (const double duration : microseconds) {
    chunk.steps.push_back({now_ns, now_ns + std::llround(duration * 1e3)});
    now_ns = chunk.steps.back().end_ns;
  }
  return chunk;
}

Status time_each_step(Rig& rig, std::size_t launches, std::size_t kept, StepTimes& times) {
  const Lineup lineup = chosen_lineup(rig, methods_of_chunk(rig.bundle().schedule));
  std::vector<Window> windows;
  windows.reserve(lineup.size() + 1);
  for (std::size_t place = 0; place < lineup.size(); ++place) {
    windows.push_back({place, place + 1});
  }
  windows.push_back({lineup.size(), lineup.size()});
  Timeline timeline(rig);
  ACTUON_TRY(timeline.build(lineup, windows));

  std::vector<Samples> samples(windows.size());
  for (std::size_t launch = 0; launch < launches; ++launch) {
    const std::int64_t start_ns = monotonic_ns();
    ACTUON_ASSIGN(const std::vector<double> microseconds, timeline.run());
    if (launch < kept) {
      times.chunks.push_back(
          lay_end_to_end({start_ns, monotonic_ns()}, std::span(microseconds).first(lineup.size())));
    }
    for (std::size_t index = 0; index < samples.size(); ++index) {
      samples[index].push_back(microseconds[index]);
    }
  }
  for (std::size_t place = 0; place < lineup.size(); ++place) {
    times.steps.push_back({lineup[place].step, typical(samples[place])});
  }
  times.event_microseconds = typical(samples.back());
  return ok();
}

class ChunkGraphs {
 public:
  explicit ChunkGraphs(Rig& rig) : rig_(rig) {}
  ChunkGraphs(const ChunkGraphs&) = delete;
  ~ChunkGraphs() {
    for (cuda::MethodGraph& graph : graphs_) {
      graph.close(rig_.driver());
    }
  }

  Status build() {
    const Program& program = rig_.bundle().program;
    const cuda::GraphSource source{rig_.device(), rig_.choices(), program, rig_.memory()};
    std::vector<std::byte> scratch(Arena::kAlignment + cuda::MethodGraph::scratch_bytes(program));
    for (const MethodId method : methods_of_chunk(rig_.bundle().schedule)) {
      Arena tables(tables_.emplace_back(Arena::kAlignment +
                                        cuda::MethodGraph::table_bytes(program, method)));
      ACTUON_TRY(
          graphs_.emplace_back().build(source, method, rig_.stream(), tables, Arena(scratch)));
      launches_.insert(launches_.end(), most_runs_of(rig_.bundle().schedule, method),
                       graphs_.size() - 1);
    }
    return rig_.wait();
  }

  /// Returns microseconds.
  Result<double> run() {
    ACTUON_TRY(rig_.reserve_events(2));
    ACTUON_TRY(rig_.driver().record_event(rig_.event(0), rig_.stream()));
    for (const std::size_t graph : launches_) {
      ACTUON_TRY(graphs_[graph].launch(rig_.driver(), rig_.stream()));
    }
    ACTUON_TRY(rig_.driver().record_event(rig_.event(1), rig_.stream()));
    ACTUON_TRY(rig_.wait());
    return rig_.microseconds_after(0);
  }

 private:
  Rig& rig_;
  std::vector<std::vector<std::byte>> tables_;
  std::vector<cuda::MethodGraph> graphs_;
  std::vector<std::size_t>
      launches_;  ///< Each a graph's place. A repeated method has all its runs.
};

Status time_each_chunk(Rig& rig, Samples& samples) {
  ChunkGraphs graphs(rig);
  ACTUON_TRY(graphs.build());
  for (double& sample : samples) {
    ACTUON_ASSIGN(sample, graphs.run());
  }
  return ok();
}

}  // namespace

Result<StepTimes> time_steps(const actuon_model* model, std::size_t launches, std::size_t kept) {
  StepTimes times;
  ACTUON_TRY(Rig::with(model, [&](Rig& rig) {
    times.target = rig.device().target();
    return time_each_step(rig, launches, kept, times);
  }));
  return times;
}

Result<double> time_chunk(const actuon_model* model, std::size_t launches) {
  Samples samples(launches);
  ACTUON_TRY(Rig::with(model, [&](Rig& rig) { return time_each_chunk(rig, samples); }));
  return typical(samples);
}

}  // namespace actuon::tuning
