#include "memory/pool.h"

#include <sched.h>

#include <algorithm>
#include <random>
#include <string>

#include "memory/topology.h"

namespace penstock::memory {
namespace {

constexpr size_t kDefaultEmulatedHbmBytes = size_t{1} << 30;
// Slabs that are partly in use take more pages than their blocks add up to.
constexpr size_t kSlabSlackBytes = size_t{32} << 20;

std::string Mebibytes(size_t bytes) { return std::to_string((bytes + (1 << 20) - 1) >> 20) + " MiB"; }

bool Chance(double probability) {
  if (probability >= 1) return true;
  thread_local std::minstd_rand random(std::random_device{}());
  return std::bernoulli_distribution(probability)(random);
}

size_t LimitOf(const PoolConfig& config) {
  const size_t usable = UsableMemoryBytes();
  // Past that the kernel would kill the process before the pool refused anything.
  return config.limit_bytes ? std::min(*config.limit_bytes, usable / 8 * 7) : usable / 4 * 3;
}

HbmPool OpenHbm(const PoolConfig& config, const Topology& topology, const std::vector<int>& cpus,
                size_t limit_bytes) {
  if (config.hbm_mode == HbmMode::kOff) return {};
  if (config.hbm_mode == HbmMode::kEmulate) {
    return HbmPool::Emulated(config.hbm_capacity_bytes.value_or(
        std::clamp(limit_bytes / 4, kHugePageBytes, kDefaultEmulatedHbmBytes)));
  }
  const HbmBackend backend = topology.HbmNodes().empty() ? HbmBackend::kNone : BestHbmBackend();
  HbmPool hbm(topology, cpus, config.hbm_capacity_bytes, backend,
              [&](int node) { return HbmPages(backend, node); });
  if (hbm.backend() == HbmBackend::kNone && config.hbm_mode == HbmMode::kRequire) {
    throw std::runtime_error(
        "memory.hbm.mode is \"require\", but no high-bandwidth memory was found. It must be in flat mode, as "
        "NUMA nodes of its own; MEMKIND_HBW_NODES can name them");
  }
  return hbm;
}

}  // namespace

Account::~Account() {
  if (pool_ == nullptr) return;
  const std::lock_guard lock(pool_->evictable_mutex_);
  std::erase(pool_->evictable_, this);
}

void Account::AllowEviction(Pool& pool, std::function<void(const OutOfMemory&)> evict) {
  const std::lock_guard lock(pool.evictable_mutex_);
  pool_ = &pool;
  evict_ = std::move(evict);
  pool.evictable_.push_back(this);
}

Block::~Block() {
  if (home_ != nullptr) home_->Free(allocation_);
  if (total_ != nullptr) total_->fetch_sub(allocation_.bytes, std::memory_order_relaxed);
  if (account_ != nullptr) account_->bytes_.fetch_sub(allocation_.bytes, std::memory_order_relaxed);
}

void Block::Swap(Block& other) noexcept {
  std::swap(allocation_, other.allocation_);
  std::swap(home_, other.home_);
  std::swap(total_, other.total_);
  std::swap(account_, other.account_);
  std::swap(tier_, other.tier_);
  std::swap(node_, other.node_);
}

Pool::Pool(const PoolConfig& config)
    : Pool(config, config.topology ? *config.topology : Topology::OfThisMachine(),
           config.cpus.empty() ? AllowedCpus() : config.cpus) {}

Pool::Pool(const PoolConfig& config, const Topology& topology, const std::vector<int>& cpus)
    : limit_bytes_(LimitOf(config)),
      nodes_(topology, cpus),
      hbm_(OpenHbm(config, topology, cpus, limit_bytes_)),
      dram_(nodes_, limit_bytes_ + std::max(kSlabSlackBytes, limit_bytes_ / 16)) {}

Block Pool::Count(size_t bytes, std::atomic<size_t>& total, Account* account) {
  total.fetch_add(bytes, std::memory_order_relaxed);
  if (account != nullptr) account->bytes_.fetch_add(bytes, std::memory_order_relaxed);
  Block block;
  block.total_ = &total;
  block.account_ = account;
  block.allocation_.bytes = bytes;
  return block;
}

Block Pool::CountInTransit(size_t bytes) { return Count(bytes, transit_bytes_, nullptr); }

Block Pool::Charge(size_t bytes, Account* account) {
  Block block = Count(bytes, account != nullptr ? state_bytes_ : bundle_bytes_, account);
  const size_t state = state_bytes_.load(std::memory_order_relaxed);
  const size_t used = state + bundle_bytes_.load(std::memory_order_relaxed);
  if (account == nullptr) {
    if (used > limit_bytes_) throw Shortage(used - bytes, bytes);
  } else if (state > limit_bytes_ / 8 * 7) {
    const OutOfMemory shortage = Shortage(used - bytes, bytes);
    if (!EvictLargerThan(*account, shortage) || state > limit_bytes_) throw OutOfMemory(shortage);
  }
  return block;
}

OutOfMemory Pool::Shortage(size_t used_bytes, size_t wanted_bytes) const {
  return OutOfMemory("out of memory: " + Mebibytes(used_bytes) + " in use and " + Mebibytes(wanted_bytes) +
                     " more needed, with a memory.limit of " + Mebibytes(limit_bytes_));
}

bool Pool::EvictLargerThan(const Account& account, const OutOfMemory& shortage) {
  const std::lock_guard lock(evictable_mutex_);
  Account* largest = nullptr;
  for (Account* other : evictable_) {
    if (other != &account && other->bytes() > (largest != nullptr ? largest : &account)->bytes())
      largest = other;
  }
  if (largest != nullptr && largest->evict_) std::exchange(largest->evict_, nullptr)(shortage);
  return largest != nullptr;
}

void Pool::PlaceInDram(Block& block, size_t bytes, int node) {
  const DramPool::Allocation allocation = dram_.Allocate(bytes, node);
  if (allocation.home == nullptr) throw Shortage(dram_.mapped_bytes(), bytes);
  block.allocation_ = allocation.block;
  block.home_ = allocation.home;
  block.node_ = allocation.node;
}

Block Pool::Allocate(size_t bytes, Account* account, int node) {
  Block block = Charge(SlabAllocator::RoundUp(bytes), account);
  PlaceInDram(block, bytes, node);
  return block;
}

Block Pool::AllocateKpa(size_t bytes, Impact impact, Account* account) {
  Block block = Charge(SlabAllocator::RoundUp(bytes), account);
  const bool urgent = impact == Impact::kUrgent;
  if (hbm_.backend() != HbmBackend::kNone &&
      (urgent ||
       Chance((impact == Impact::kHigh ? knob_high_ : knob_low_).load(std::memory_order_relaxed)))) {
    if (const auto [home, allocation] = hbm_.Allocate(bytes, urgent, sched_getcpu()); home != nullptr) {
      block.allocation_ = allocation;
      block.home_ = home;
      block.tier_ = Tier::kHbm;
    } else {
      hbm_spills_.fetch_add(1, std::memory_order_relaxed);
    }
  }
  if (block.home_ == nullptr) PlaceInDram(block, bytes, kAnyNode);
  kpa_allocations_[static_cast<size_t>(block.tier())][static_cast<size_t>(impact)].fetch_add(
      1, std::memory_order_relaxed);
  return block;
}

void Pool::SetKnob(Knob knob) {
  knob_low_.store(knob.low, std::memory_order_relaxed);
  knob_high_.store(knob.high, std::memory_order_relaxed);
}

void Pool::Trim() {
  dram_.Trim();
  hbm_.Trim();
}

PoolStats Pool::Stats() const {
  const size_t hbm_used = hbm_.used_bytes();
  PoolStats stats{
      .limit_bytes = limit_bytes_,
      .dram_used_bytes = std::max(state_bytes_ + bundle_bytes_ + transit_bytes_, hbm_used) - hbm_used,
      .mapped_bytes = dram_.mapped_bytes() + hbm_.mapped_bytes(),
      .hbm_backend = hbm_.backend(),
      .hbm_capacity_bytes = hbm_.capacity_bytes(),
      .hbm_used_bytes = hbm_used,
      .knob = {knob_low_, knob_high_},
      .hbm_spills = hbm_spills_};
  for (size_t tier = 0; tier < kTierCount; ++tier)
    std::ranges::copy(kpa_allocations_[tier], stats.kpa_allocations[tier].begin());
  return stats;
}

}  // namespace penstock::memory
