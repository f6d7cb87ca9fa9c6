#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "memory/bandwidth.h"
#include "memory/dram_pool.h"
#include "memory/hbm_pool.h"
#include "memory/slab_allocator.h"
#include "memory/tier.h"

namespace penstock::memory {

enum class HbmMode : uint8_t { kAuto, kRequire, kEmulate, kOff };

// The memory.* settings. What is left empty is detected.
struct PoolConfig {
  std::optional<size_t> limit_bytes;
  HbmMode hbm_mode = HbmMode::kAuto;
  std::optional<size_t> hbm_capacity_bytes;
  std::vector<int> cpus;  // Of the workers.
  std::optional<Topology> topology;
};

class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Pool;

// The bytes that one job's state holds. It must outlive the blocks charged to it, and be destroyed
// before its pool.
class Account {
 public:
  Account() = default;
  Account(const Account&) = delete;
  ~Account();

  // Lets `pool` ask for all of its memory back, once, when another account needs room and this one is
  // the largest. `evict` is called under a lock, from any thread, so it may only pass the word on.
  void AllowEviction(Pool& pool, std::function<void(const OutOfMemory&)> evict);
  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

 private:
  friend class Block;
  friend class Pool;
  std::atomic<size_t> bytes_ = 0;
  Pool* pool_ = nullptr;
  std::function<void(const OutOfMemory&)> evict_;  // Empty once it has been called.
};

// Uninitialised memory that goes back to its pool when this is destroyed, on any thread.
class Block {
 public:
  Block() = default;
  Block(Block&& other) noexcept { Swap(other); }
  Block& operator=(Block&& other) noexcept {
    Block(std::move(other)).Swap(*this);
    return *this;
  }
  ~Block();

  std::byte* data() const { return allocation_.data; }
  Tier tier() const { return tier_; }
  int node() const { return node_; }  // Of the pool's NodeMap, if it is in DRAM.

 private:
  friend class Pool;
  void Swap(Block& other) noexcept;

  SlabAllocator::Allocation allocation_;
  SlabAllocator* home_ = nullptr;         // Null if it only counts bytes.
  std::atomic<size_t>* total_ = nullptr;  // The pool's, that it counts in.
  Account* account_ = nullptr;
  Tier tier_ = Tier::kDram;
  int node_ = kAnyNode;
};

struct PoolStats {
  size_t limit_bytes;
  size_t dram_used_bytes;
  size_t mapped_bytes;  // In both tiers, used or not.
  HbmBackend hbm_backend;
  size_t hbm_capacity_bytes;
  size_t hbm_used_bytes;
  Knob knob;
  std::array<std::array<uint64_t, kImpactCount>, kTierCount> kpa_allocations;  // By Tier, then Impact.
  uint64_t hbm_spills;  // KPAs that were meant for HBM, and found it full.
};

// All bundles and state, in both tiers, under one budget. Thread-safe. It must outlive its blocks.
class Pool {
 public:
  // Throws std::runtime_error, naming the setting, if the memory asked for is not there.
  explicit Pool(const PoolConfig& config);

  // In DRAM, on `node` or else the caller's. Throws OutOfMemory past the limit. Blocks with an account are
  // state, which cannot take the last eighth of the limit: that is kept for the input that will close its
  // windows. There the largest account has to go. If that is another one, it is evicted, and this one may
  // borrow until it has gone.
  Block Allocate(size_t bytes, Account* account = nullptr, int node = kAnyNode);
  // The same, in the tier that `impact` and the knob choose, or in DRAM if that is full. It never moves.
  Block AllocateKpa(size_t bytes, Impact impact, Account* account);

  // Counts `bytes` that the caller is to keep on the heap, as Allocate would. The block has no data.
  Block Charge(size_t bytes, Account* account);
  // The same for input or output that is in memory already. It is never refused, and causes no refusal:
  // it only congests the pool.
  Block CountInTransit(size_t bytes);
  // Whether input and output have filled the eighth of the limit that is theirs. Tables and jobs should
  // then keep as little in transit as lets them go on.
  bool IsCongested() const { return bundle_bytes_ + transit_bytes_ > limit_bytes_ / 8; }

  void SetKnob(Knob knob);
  // Releases pages that have fallen out of use. Call it about once a second.
  void Trim();

  TouchedBytes& touched() { return touched_; }
  const HbmPool& hbm() const { return hbm_; }
  const NodeMap& nodes() const { return nodes_; }
  size_t limit_bytes() const { return limit_bytes_; }
  PoolStats Stats() const;

 private:
  friend class Account;
  static Block Count(size_t bytes, std::atomic<size_t>& total, Account* account);
  Pool(const PoolConfig& config, const Topology& topology, const std::vector<int>& cpus);
  void PlaceInDram(Block& block, size_t bytes, int node);
  OutOfMemory Shortage(size_t used_bytes, size_t wanted_bytes) const;
  bool EvictLargerThan(const Account& account, const OutOfMemory& shortage);

  const size_t limit_bytes_;
  std::atomic<double> knob_low_ = 1;
  std::atomic<double> knob_high_ = 1;
  const NodeMap nodes_;
  HbmPool hbm_;
  DramPool dram_;
  std::atomic<size_t> state_bytes_ = 0;
  std::atomic<size_t> bundle_bytes_ = 0;  // Allocated with no account.
  std::atomic<size_t> transit_bytes_ = 0;
  TouchedBytes touched_;
  std::mutex evictable_mutex_;
  std::vector<Account*> evictable_;
  std::array<std::array<std::atomic<uint64_t>, kImpactCount>, kTierCount> kpa_allocations_{};
  std::atomic<uint64_t> hbm_spills_ = 0;
};

// A lookup table is probed at random, which HBM does no faster, so only this much of one is worth its room.
inline constexpr size_t kMostTableBytesInHbm = size_t{4} << 20;

// What an owner of memory passes to the code that allocates for it. Cheap to copy.
struct Allocator {
  Pool* pool;
  Account* account = nullptr;
  std::optional<Impact> impact = Impact::kHigh;  // Empty for what must stay out of HBM.

  Allocator Tagged(std::optional<Impact> tag) const { return {pool, account, tag}; }
  Block Records(size_t bytes) const { return pool->Allocate(bytes, account); }
  Block Pairs(size_t bytes) const {
    return impact ? pool->AllocateKpa(bytes, *impact, account) : Records(bytes);
  }
  // Whether the owner has so little that it may spend memory on speed.
  bool HasPlenty() const { return account == nullptr || account->bytes() < pool->limit_bytes() / 16; }
  void Touched(Tier tier, size_t bytes) const { pool->touched().Add(tier, bytes); }
};

}  // namespace penstock::memory
