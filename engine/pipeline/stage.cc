#include "engine/pipeline/stage.h"

#include <algorithm>
#include <map>
#include <utility>

namespace penstock::engine {

Stage::Stage(Stages& all, std::vector<StagePtr> producers) : all_(all), producers_(std::move(producers)) {
  totals_.arrived_bytes.resize(all.pool_.nodes().size());
}

void Stage::Place(std::vector<Share> shares) {
  const std::lock_guard lock(mutex_);
  shares_ = std::move(shares);
  turns_.assign(shares_.size(), 0);
  is_placed_ = !shares_.empty();
}

std::vector<Stage::Share> Stage::shares() const {
  const std::lock_guard lock(mutex_);
  return shares_;
}

std::optional<size_t> Stage::NextWorker(int node) {
  // Input comes to a node in runs, which this evens out.
  constexpr uint64_t kMostTurnsAhead = 4;
  const std::lock_guard lock(mutex_);
  if (shares_.empty()) return std::nullopt;
  const auto rank = [&](size_t i) { return turns_[i] + (shares_[i].node == node ? 0 : kMostTurnsAhead); };
  size_t next = 0;
  for (size_t i = 1; i < shares_.size(); ++i) next = rank(i) < rank(next) ? i : next;
  ++turns_[next];
  return shares_[next].worker;
}

int Stage::NextNode() {
  const std::lock_guard lock(mutex_);
  return shares_.empty() ? memory::kAnyNode : shares_[input_turn_++ % shares_.size()].node;
}

void Stage::CountArrival(int node, size_t bytes) {
  if (node == memory::kAnyNode) return;
  const std::lock_guard lock(mutex_);
  totals_.arrived_bytes[node] += bytes;
}

Stage::Totals Stage::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

std::string Stage::Describe() const {
  const std::lock_guard lock(mutex_);
  std::map<int, size_t> counts;
  for (const Share& share : shares_) ++counts[all_.pool_.nodes()[share.node].id];
  std::string text;
  for (const auto& [id, count] : counts) {
    text += text.empty() ? std::to_string(count) + (count == 1 ? " worker" : " workers")
                         : ", " + std::to_string(count);
    text += " of node " + std::to_string(id);
  }
  if (text.empty()) text = "any worker";
  const uint64_t bytes = totals_.local_bytes + totals_.remote_bytes;
  if (bytes == 0) return text;
  const uint64_t percent = (100 * totals_.remote_bytes + bytes / 2) / bytes;
  return text + "; " + std::to_string(percent) + "% of bytes so far were read remotely";
}

StageTask::StageTask(Stage* stage) : stage_(stage) {
  if (stage == nullptr) return;
  memory::Pool& pool = stage->all_.pool_;
  reads.node = pool.nodes().OfThisThread();
  touched_before_ = pool.touched().OfThisThread(memory::Tier::kDram);
  start_ = std::chrono::steady_clock::now();
}

StageTask::~StageTask() {
  if (stage_ == nullptr) return;
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start_;
  Stages& all = stage_->all_;
  all.local_bytes_.Add(reads.local_bytes);
  all.remote_bytes_.Add(reads.remote_bytes);
  const std::lock_guard lock(stage_->mutex_);
  Stage::Totals& totals = stage_->totals_;
  totals.rows += reads.rows;
  totals.time += time;
  totals.touched_bytes += all.pool_.touched().OfThisThread(memory::Tier::kDram) - touched_before_;
  totals.read_bytes += reads.bytes;
  totals.local_bytes += reads.local_bytes;
  totals.remote_bytes += reads.remote_bytes;
}

StagePtr Stages::Create(std::vector<StagePtr> producers) {
  if (pool_.nodes().size() == 1) return nullptr;
  std::erase(producers, nullptr);
  StagePtr stage = std::make_shared<Stage>(*this, std::move(producers));
  const std::lock_guard lock(mutex_);
  std::erase_if(stages_, [](const auto& each) { return each.expired(); });
  stages_.push_back(stage);
  return stage;
}

std::vector<StagePtr> Stages::All() {
  std::vector<StagePtr> held;
  const std::lock_guard lock(mutex_);
  for (const std::weak_ptr<Stage>& each : stages_) {
    if (StagePtr stage = each.lock()) held.push_back(std::move(stage));
  }
  return held;
}

}  // namespace penstock::engine
