// Placement in a running engine, on a made-up topology whose nodes all have this machine's CPUs.

#include <latch>
#include <random>
#include <set>
#include <thread>

#include "engine/runtime/scheduler.h"
#include "planner/placement/placer.h"
#include "tests/support/catch.h"
#include "tests/support/engine_rig.h"

namespace penstock::engine::testing {
namespace {

using namespace std::chrono_literals;
using planner::placement::Placer;

memory::Topology TwoNodes() {
  return {{{0, memory::AllowedCpus(), 0, 0, {10, 21}}, {1, memory::AllowedCpus(), 0, 0, {21, 10}}}};
}

// Workers 0 and 1 are on node 0, and 2 and 3 on node 1.
struct PlacedRig : Rig {
  explicit PlacedRig(std::chrono::milliseconds target_delay = 100h)
      : Rig({.threads = 4, .target_delay = target_delay}, size_t{1} << 30, TwoNodes()) {}

  void SendSecond(const std::string& table, int64_t second) {
    std::vector<Event> events;
    events.reserve(20'000);
    for (int64_t i = 0; i < 20'000; ++i) events.push_back({second * 1000 + i / 20, i % 5000, i});
    Send(table, std::move(events));
  }
  // As a placer's sample must span, for the work since the last call to take so many workers.
  std::chrono::duration<double> TimeFor(double workers) {
    std::chrono::nanoseconds total{};
    for (const StagePtr& stage : engine().stages().All()) total += stage->totals().time;
    return (total - std::exchange(counted, total)) / workers;
  }

  std::chrono::nanoseconds counted{};
};

std::set<int> NodesOf(const std::vector<StagePtr>& stages) {
  std::set<int> nodes;
  for (const StagePtr& stage : stages) {
    for (const Stage::Share& share : stage->shares()) nodes.insert(share.node);
  }
  return nodes;
}

std::string DistinctByKey(const std::string& table) {
  return "SELECT window_start, k, COUNT(DISTINCT v), MAX(v) FROM TUMBLE(TABLE " + table +
         ", DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end, k";
}

TEST_CASE("one node has no stages") {
  Rig rig({.threads = 2}, size_t{1} << 30, memory::Topology());
  rig.CreateTable("t");
  const RunningJob running = rig.Start(DistinctByKey("t"));
  CHECK(rig.engine().stages().All().empty());
  CHECK_FALSE(Placer({}, rig.engine()).has_work());
}

TEST_CASE("workers are spread over nodes however their CPUs are numbered") {
  const int cpu = memory::AllowedCpus().front();
  const memory::Topology alternating{
      {{0, {cpu, 1002, 1004, 1006}, 0, 0, {10, 21}}, {1, {1001, 1003, 1005, 1007}, 0, 0, {21, 10}}}};
  const memory::NodeMap nodes(alternating, std::vector{cpu, 1001, 1002, 1003, 1004, 1005, 1006, 1007});
  const Scheduler scheduler(4, nodes, BestSimd(), 1ms);
  CHECK(scheduler.WorkersOf(0) == std::vector<size_t>{0, 1});
  CHECK(scheduler.WorkersOf(1) == std::vector<size_t>{2, 3});
}

TEST_CASE("a stage's shares take turns, and input stays on its node as far as they allow") {
  PlacedRig rig;
  const StagePtr stage = rig.engine().stages().Create();
  CHECK_FALSE(stage->NextWorker(0));
  stage->Place({{0, 0}, {1, 0}, {2, 1}});
  CHECK(stage->Describe() == "2 workers of node 0, 1 of node 1");
  CHECK(stage->NextWorker(1) == 2);
  CHECK(stage->NextWorker(1) == 2);
  std::array<int, 3> turns{};
  for (int i = 0; i < 300; ++i) ++turns.at(*stage->NextWorker(1));
  CHECK(std::ranges::min(turns) >= 96);
  CHECK(std::multiset{stage->NextNode(), stage->NextNode(), stage->NextNode()} == std::multiset{0, 0, 1});
}

TEST_CASE("a placed stage's tasks stay on its node while that keeps up") {
  PlacedRig rig;
  const StagePtr stage = rig.engine().stages().Create();
  stage->Place({{2, 1}});
  std::array<std::atomic<int>, 4> tasks{};
  std::latch done(2000);
  for (int i = 0; i < 1000; ++i) {
    // These keep the other node's workers looking.
    rig.engine().scheduler().Submit(memory::Impact::kHigh, [&](size_t) { done.count_down(); });
    const auto count = [&](size_t worker) {
      ++tasks[worker];
      done.count_down();
    };
    rig.engine().scheduler().Submit(static_cast<memory::Impact>(i % 3), count, {stage.get()});
  }
  done.wait();
  CHECK(tasks[2] + tasks[3] == 1000);
  CHECK(rig.engine().scheduler().stolen_tasks() == 0);
}

TEST_CASE("other nodes take the tasks of one that stays busy") {
  std::latch all_running(5);
  PlacedRig rig(100ms);
  const StagePtr stage = rig.engine().stages().Create();
  stage->Place({{0, 0}});
  for (int i = 0; i < 4; ++i)
    rig.engine().scheduler().SubmitIngress([&](size_t) { all_running.arrive_and_wait(); }, {stage.get()});
  all_running.arrive_and_wait();
  CHECK(rig.engine().scheduler().stolen_tasks() == 2);
}

TEST_CASE("a node that is behind with urgent tasks gets help from one that has input of its own") {
  std::atomic<bool> was_helped = false;
  const auto may_end = [&, deadline = std::chrono::steady_clock::now() + 30s] {
    return was_helped || std::chrono::steady_clock::now() > deadline;
  };
  std::latch done(8 + 4);
  PlacedRig rig(100ms);
  Scheduler& scheduler = rig.engine().scheduler();
  const StagePtr closing = rig.engine().stages().Create();
  const StagePtr input = rig.engine().stages().Create();
  closing->Place({{0, 0}});
  input->Place({{2, 1}, {3, 1}});
  const std::function<void(size_t)> take_input = [&](size_t) {
    may_end() ? done.count_down() : scheduler.SubmitIngress(take_input, {input.get()});
  };
  for (int i = 0; i < 8; ++i) scheduler.SubmitIngress(take_input, {input.get()});
  const auto wait_for_help = [&](size_t worker) {
    if (worker >= 2 && !may_end()) was_helped = true;
    while (!may_end()) std::this_thread::yield();
    done.count_down();
  };
  for (int i = 0; i < 4; ++i) scheduler.Submit(memory::Impact::kUrgent, wait_for_help, {closing.get()});
  done.wait();
  CHECK(was_helped);
}

TEST_CASE("a node whose workers are all held back does not keep its tasks") {
  std::promise<size_t> ran_on;
  PlacedRig rig;
  const StagePtr stage = rig.engine().stages().Create();
  stage->Place({{3, 1}});
  rig.engine().Apply({.dram_workers = 1});
  rig.engine().scheduler().SubmitIngress([&](size_t worker) { ran_on.set_value(worker); }, {stage.get()});
  CHECK(ran_on.get_future().get() == 0);
}

TEST_CASE("a job takes one node while it is light, and all when its rate rises") {
  PlacedRig rig;
  rig.CreateTable("t");
  const RunningJob running = rig.Start(DistinctByKey("t"));
  Placer placer({}, rig.engine());
  int64_t second = 0;
  const auto nodes_at = [&](double workers) {
    for (int i = 0; i < 2; ++i) rig.SendSecond("t", second++);
    placer.Sample(rig.TimeFor(workers));
    return NodesOf(rig.engine().stages().All());
  };
  const std::set<int> first = nodes_at(0.01);
  CHECK(first.size() == 1);
  CHECK(nodes_at(0.02) == first);
  CHECK(placer.Stats().changes == 1);
  // Rates are smoothed over seconds, so it takes seconds of work.
  while (rig.counted < 60s && nodes_at(8).size() == 1) {
  }
  CHECK(NodesOf(rig.engine().stages().All()).size() == 2);
  CHECK(nodes_at(1e-4).size() == 1);
}

TEST_CASE("two jobs that each fill much of a node take one each") {
  PlacedRig rig;
  std::vector<RunningJob> jobs;
  for (const std::string table : {"a", "b"}) {
    rig.CreateTable(table);
    jobs.push_back(rig.Start("SELECT k FROM " + table + " WHERE v < 0"));
  }
  const std::vector<StagePtr> stages = rig.engine().stages().All();
  REQUIRE(stages.size() == 2);
  // Each is given rows until they have cost about as much.
  const auto cost = [&](size_t i) { return stages[i]->totals().time; };
  for (int64_t second = 0; second < 4 || std::max(cost(0), cost(1)) > 1.1 * std::min(cost(0), cost(1));
       ++second)
    rig.SendSecond(cost(0) < cost(1) ? "a" : "b", second);
  const double workers_of_node = std::min<double>(2, static_cast<double>(memory::AllowedCpus().size()));
  Placer({}, rig.engine()).Sample(rig.TimeFor(0.8 * workers_of_node));
  CHECK(NodesOf({stages[0]}).size() == 1);
  CHECK(NodesOf({stages[1]}).size() == 1);
  CHECK(NodesOf(stages).size() == 2);
}

TEST_CASE("every stage of a table with many jobs is placed") {
  PlacedRig rig;
  rig.CreateTable("t");
  std::vector<RunningJob> jobs;
  jobs.reserve(30);
  for (int i = 0; i < 30; ++i) jobs.push_back(rig.Start(DistinctByKey("t")));
  rig.Send("t", {{0}, {5000}});
  Placer({}, rig.engine()).Sample(rig.TimeFor(0.1));
  const std::vector<StagePtr> stages = rig.engine().stages().All();
  CHECK(stages.size() == 31);
  CHECK(std::ranges::all_of(stages, &Stage::is_placed));
  CHECK(NodesOf(stages).size() == 1);
}

TEST_CASE("with placement off, reads are counted and nothing is placed") {
  PlacedRig rig;
  rig.CreateTable("t");
  const RunningJob running = rig.Start(DistinctByKey("t"));
  Placer placer({.places = false}, rig.engine());
  for (int64_t second = 0; second < 2; ++second) rig.SendSecond("t", second);
  placer.Sample(1s);
  CHECK(NodesOf(rig.engine().stages().All()).empty());
  CHECK(placer.Stats().local_bytes + placer.Stats().remote_bytes > 40'000 * sizeof(Event));
}

TEST_CASE("results are the same while stages are moved about") {
  const std::string query =
      GENERATE(DistinctByKey("t"), std::string("SELECT ts, k, SUM(v) OVER (PARTITION BY k ORDER BY ts RANGE "
                                               "INTERVAL '1' SECOND PRECEDING) FROM t"));
  const auto results = [&](bool moves) {
    PlacedRig rig(1ms);
    rig.CreateTable("t", 1);
    const RunningJob running = rig.Start(query);
    const std::jthread mover([&](const std::stop_token& stop) {
      for (std::mt19937 random(1); moves && !stop.stop_requested(); std::this_thread::yield()) {
        for (const StagePtr& stage : rig.engine().stages().All()) {
          std::vector<Stage::Share> shares;
          for (int worker = 0; worker < 4; ++worker) {
            if (random() % 3 == 0) shares.push_back({static_cast<size_t>(worker), worker / 2});
          }
          stage->Place(shares);
        }
      }
    });
    for (int64_t second = 0; second < 4; ++second) rig.SendSecond("t", second);
    return running.Take();
  };
  const RunningJob::Rows expected = results(false);
  CHECK(expected.size() >= 15'000);
  CHECK((results(true) == expected));
}

TEST_CASE("nodes share one capacity, and pages that one leaves unused go to another") {
  constexpr size_t kPage = memory::kHugePageBytes;
  const memory::NodeMap nodes(TwoNodes(), memory::AllowedCpus());
  memory::DramPool pool(nodes, 3 * kPage);
  const std::array taken = {pool.Allocate(kPage, 0), pool.Allocate(kPage, 1), pool.Allocate(kPage, 1)};
  CHECK(std::array{taken[0].node, taken[1].node, taken[2].node} == std::array{0, 1, 1});
  CHECK(pool.Allocate(kPage, 0).home == nullptr);
  for (const auto& each : std::span(taken).subspan(1)) each.home->Free(each.block);
  const memory::DramPool::Allocation moved = pool.Allocate(2 * kPage, 0);
  REQUIRE(moved.node == 0);
  CHECK(pool.mapped_bytes() == 3 * kPage);
  for (const auto& each : {taken[0], moved}) each.home->Free(each.block);
}

}  // namespace
}  // namespace penstock::engine::testing
