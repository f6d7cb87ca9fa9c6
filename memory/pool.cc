#include "memory/pool.h"

#include <algorithm>
#include <random>
#include <string>

#include "memory/topology.h"

namespace penstock::memory {
namespace {

constexpr size_t kDefaultEmulatedHbmBytes = size_t{1} << 30;
// Slabs that are partly in use take more pages than their blocks add up to.
constexpr size_t kSlabSlackBytes = size_t{64} << 20;

std::string Mebibytes(size_t bytes) { return std::to_string((bytes + (1 << 20) - 1) >> 20) + " MiB"; }

bool Chance(double probability) {
  if (probability >= 1) return true;
  thread_local std::minstd_rand random;
  return std::bernoulli_distribution(probability)(random);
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
  if (pool_ != nullptr) pool_->Free(*this);
}

void Block::Swap(Block& other) noexcept {
  std::swap(allocation_, other.allocation_);
  std::swap(pool_, other.pool_);
  std::swap(account_, other.account_);
  std::swap(tier_, other.tier_);
}

Pool::Pool(const PoolConfig& config)
    : limit_bytes_(config.limit_bytes.value_or(UsableMemoryBytes() / 4 * 3)),
      knob_(config.knob),
      dram_(DramPages(), limit_bytes_ + kSlabSlackBytes) {
  OpenHbm(config);
}

void Pool::OpenHbm(const PoolConfig& config) {
  if (config.hbm_mode == HbmMode::kOff) return;
  if (config.hbm_mode == HbmMode::kEmulate) {
    const size_t capacity =
        config.hbm_capacity_bytes.value_or(std::min(kDefaultEmulatedHbmBytes, limit_bytes_ / 4));
    hbm_ = std::make_unique<SlabAllocator>(DramPages(), capacity);
    hbm_backend_ = HbmBackend::kEmulated;
    return;
  }
  HbmDevice device = FindHbm();
  if (device.pages == nullptr) {
    if (config.hbm_mode == HbmMode::kAuto) return;
    throw std::runtime_error("memory.hbm.mode is \"require\", but no high-bandwidth memory was found");
  }
  if (config.hbm_capacity_bytes > device.capacity_bytes) {
    throw std::runtime_error("memory.hbm.capacity is more than the " + Mebibytes(device.capacity_bytes) +
                             " of high-bandwidth memory found");
  }
  // The kernel keeps some of the node for itself.
  const size_t capacity = config.hbm_capacity_bytes.value_or(device.capacity_bytes / 8 * 7);
  hbm_ = std::make_unique<SlabAllocator>(std::move(device.pages), capacity);
  hbm_backend_ = HbmBackend::kMemkind;
}

Block Pool::Charge(size_t bytes, Account* account) {
  const size_t used = used_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  if (account != nullptr) account->bytes_.fetch_add(bytes, std::memory_order_relaxed);
  // Undoes both, should this throw.
  Block block;
  block.pool_ = this;
  block.account_ = account;
  block.allocation_.bytes = bytes;
  if (used + bytes > (account != nullptr ? limit_bytes_ / 8 * 7 : limit_bytes_)) {
    const bool borrows = account != nullptr && EvictLargerThan(*account, Shortage(used, bytes));
    if (!borrows || used + bytes > limit_bytes_) throw Shortage(used, bytes);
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

Block Pool::Allocate(size_t bytes, Tier preferred, Account* account) {
  Block block = Charge(SlabAllocator::RoundUp(bytes), account);
  SlabAllocator::Allocation allocation;
  if (preferred == Tier::kHbm && hbm_ != nullptr) allocation = hbm_->Allocate(bytes);
  if (allocation.data != nullptr) {
    block.tier_ = Tier::kHbm;
  } else {
    allocation = dram_.Allocate(bytes);
  }
  if (allocation.data == nullptr) throw Shortage(dram_.mapped_bytes(), bytes);
  block.allocation_ = allocation;
  return block;
}

Block Pool::AllocateKpa(size_t bytes, Impact impact, Account* account) {
  const bool wants_hbm =
      impact == Impact::kUrgent || Chance(impact == Impact::kHigh ? knob_.high : knob_.low);
  Block block = Allocate(bytes, wants_hbm ? Tier::kHbm : Tier::kDram, account);
  kpa_allocations_[static_cast<size_t>(block.tier())][static_cast<size_t>(impact)].fetch_add(
      1, std::memory_order_relaxed);
  return block;
}

void Pool::Free(const Block& block) {
  if (block.data() != nullptr) (block.tier_ == Tier::kHbm ? *hbm_ : dram_).Free(block.allocation_);
  used_bytes_.fetch_sub(block.allocation_.bytes, std::memory_order_relaxed);
  if (block.account_ != nullptr) {
    block.account_->bytes_.fetch_sub(block.allocation_.bytes, std::memory_order_relaxed);
  }
}

void Pool::Maintain() {
  meter_.Sample(std::chrono::steady_clock::now());
  dram_.Trim();
  if (hbm_ != nullptr) hbm_->Trim();
}

PoolStats Pool::Stats() const {
  const size_t hbm_used = hbm_ != nullptr ? hbm_->used_bytes() : 0;
  PoolStats stats{.limit_bytes = limit_bytes_,
                  .dram_used_bytes = std::max(used_bytes_.load(), hbm_used) - hbm_used,
                  .hbm_backend = hbm_backend_,
                  .hbm_capacity_bytes = hbm_ != nullptr ? hbm_->capacity_bytes() : 0,
                  .hbm_used_bytes = hbm_used,
                  .knob = knob_};
  for (size_t tier = 0; tier < kTierCount; ++tier) {
    stats.estimated_bytes_per_second[tier] = meter_.bytes_per_second(static_cast<Tier>(tier));
    std::copy(kpa_allocations_[tier].begin(), kpa_allocations_[tier].end(),
              stats.kpa_allocations[tier].begin());
  }
  return stats;
}

}  // namespace penstock::memory
