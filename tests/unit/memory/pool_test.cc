#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "memory/pool.h"
#include "tests/support/catch.h"

namespace penstock::memory {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

class CountingPages final : public PageSource {
 public:
  explicit CountingPages(int& maps) : maps_(maps) {}
  std::byte* Map(size_t bytes) override {
    ++maps_;
    return real_->Map(bytes);
  }
  void Unmap(std::byte* pages, size_t bytes) override { real_->Unmap(pages, bytes); }

 private:
  int& maps_;
  std::unique_ptr<PageSource> real_ = DramPages();
};

uint64_t KpaAllocations(const Pool& pool, Tier tier, Impact impact) {
  return pool.Stats().kpa_allocations[static_cast<size_t>(tier)][static_cast<size_t>(impact)];
}

TEST_CASE("slabs are huge pages, and an emptied one serves any size with no system call") {
  int maps = 0;
  SlabAllocator slabs(std::make_unique<CountingPages>(maps), {64 * kMiB});
  for (const size_t bytes : {size_t{1}, size_t{300}, size_t{70'000}, kMiB, kMiB + 1}) {
    const SlabAllocator::Allocation block = slabs.Allocate(bytes);
    CHECK(block.bytes >= bytes);
    CHECK(reinterpret_cast<uintptr_t>(block.data) % kHugePageBytes == 0);
    CHECK(slabs.used_bytes() == block.bytes);
    slabs.Free(block);
    slabs.Trim();
  }
  CHECK(maps == 1);
  CHECK(slabs.used_bytes() == 0);
}

TEST_CASE("pages go back to the system once they have been unused for a whole period") {
  SlabAllocator slabs(DramPages(), {64 * kMiB});
  slabs.Free(slabs.Allocate(8 * kMiB));
  slabs.Trim();
  CHECK(slabs.mapped_bytes() == 8 * kMiB);
  slabs.Trim();
  CHECK(slabs.mapped_bytes() == 0);
}

TEST_CASE("a tier never maps more than its capacity, and gives up spare pages to stay within it") {
  SlabAllocator slabs(DramPages(), {8 * kMiB});
  const SlabAllocator::Allocation first = slabs.Allocate(6 * kMiB);
  CHECK(slabs.Allocate(4 * kMiB).data == nullptr);
  slabs.Free(first);
  const SlabAllocator::Allocation second = slabs.Allocate(4 * kMiB);
  CHECK(second.data != nullptr);
  CHECK(slabs.mapped_bytes() == 4 * kMiB);
  slabs.Free(second);
}

TEST_CASE("the limit holds, and state leaves room for input") {
  Pool pool({.limit_bytes = 16 * kMiB, .hbm_mode = HbmMode::kOff});
  Account account;
  Block state = pool.Allocate(14 * kMiB, &account);
  CHECK(account.bytes() == 14 * kMiB);
  CHECK_THROWS_WITH(pool.Allocate(1, &account), Catch::Matchers::EndsWith("memory.limit of 16 MiB"));
  const Block input = pool.Allocate(2 * kMiB);
  CHECK_THROWS_AS(pool.Allocate(1), OutOfMemory);
  state = {};
  CHECK(account.bytes() == 0);
  CHECK(pool.Stats().dram_used_bytes == 2 * kMiB);
}

TEST_CASE("KPAs go to HBM until it is full, and only urgent ones to its reserve") {
  Pool pool({.limit_bytes = 64 * kMiB, .hbm_mode = HbmMode::kEmulate, .hbm_capacity_bytes = 4 * kMiB});
  const Block fits = pool.AllocateKpa(2 * kMiB, Impact::kHigh, nullptr);
  const Block kept_out = pool.AllocateKpa(1024, Impact::kLow, nullptr);
  const Block reserved = pool.AllocateKpa(2 * kMiB, Impact::kUrgent, nullptr);
  const Block spills = pool.AllocateKpa(1024, Impact::kUrgent, nullptr);
  CHECK(fits.tier() == Tier::kHbm);
  CHECK(kept_out.tier() == Tier::kDram);
  CHECK(reserved.tier() == Tier::kHbm);
  CHECK(pool.Stats().hbm_spills == 2);
  CHECK(spills.tier() == Tier::kDram);
  CHECK(pool.Stats().hbm_backend == HbmBackend::kEmulated);
  CHECK(pool.Stats().hbm_used_bytes == 4 * kMiB);
  CHECK(KpaAllocations(pool, Tier::kHbm, Impact::kHigh) == 1);
  CHECK(KpaAllocations(pool, Tier::kDram, Impact::kUrgent) == 1);
}

TEST_CASE("the knob is the chance that each impact gets HBM, and records never do") {
  Pool pool({.limit_bytes = 64 * kMiB, .hbm_mode = HbmMode::kEmulate});
  pool.SetKnob({.low = 0, .high = 0.5});
  for (int i = 0; i < 1000; ++i) {
    for (const Impact impact : {Impact::kUrgent, Impact::kHigh, Impact::kLow})
      pool.AllocateKpa(64, impact, nullptr);
  }
  CHECK(KpaAllocations(pool, Tier::kHbm, Impact::kUrgent) == 1000);
  CHECK(KpaAllocations(pool, Tier::kHbm, Impact::kHigh) > 400);
  CHECK(KpaAllocations(pool, Tier::kHbm, Impact::kHigh) < 600);
  CHECK(KpaAllocations(pool, Tier::kHbm, Impact::kLow) == 0);
  CHECK(Allocator{&pool}.Records(64).tier() == Tier::kDram);
  CHECK(Allocator{&pool}.Tagged(std::nullopt).Pairs(64).tier() == Tier::kDram);
}

TEST_CASE("blocks that threads hold at once never overlap") {
  Pool pool({.limit_bytes = 512 * kMiB, .hbm_mode = HbmMode::kOff});
  std::atomic<int> overwritten = 0;
  const auto churn = [&](unsigned seed) {
    std::mt19937 random(seed);
    struct Held {
      Block block;
      size_t bytes = 0;
      std::byte mark{};
    };
    std::vector<Held> held(40);
    for (int i = 0; i < 2000; ++i) {
      Held& slot = held[random() % held.size()];
      if (slot.bytes != 0 &&
          (slot.block.data()[0] != slot.mark || slot.block.data()[slot.bytes - 1] != slot.mark))
        ++overwritten;
      slot.bytes = 1 + random() % (size_t{2} << (random() % 21));
      slot.block = pool.Allocate(slot.bytes);
      slot.block.data()[0] = slot.block.data()[slot.bytes - 1] = slot.mark = static_cast<std::byte>(random());
    }
  };
  {
    const std::jthread threads[] = {std::jthread(churn, 1), std::jthread(churn, 2), std::jthread(churn, 3)};
  }
  CHECK(overwritten == 0);
  CHECK(pool.Stats().dram_used_bytes == 0);
}

TEST_CASE("a steady mix of sizes maps nothing once it is warm") {
  int maps = 0;
  SlabAllocator slabs(std::make_unique<CountingPages>(maps), {256 * kMiB});
  const auto round = [&] {
    std::mt19937 random(1);
    std::vector<SlabAllocator::Allocation> held(200);
    for (auto& block : held) block = slabs.Allocate(1 + random() % (size_t{2} << (random() % 22)));
    for (const auto& block : held) slabs.Free(block);
    slabs.Trim();
  };
  round();
  const int warm = maps;
  for (int i = 0; i < 10; ++i) round();
  CHECK(maps == warm);
}

TEST_CASE("blocks of every size share pages, so a small pool can be filled") {
  SlabAllocator slabs(DramPages(), {8 * kMiB});
  std::mt19937 random(2);
  std::vector<SlabAllocator::Allocation> held;
  for (int refusals = 0; refusals < 20;) {
    const SlabAllocator::Allocation block = slabs.Allocate(1 + random() % (size_t{256} << (random() % 12)));
    block.data != nullptr ? held.push_back(block) : void(++refusals);
  }
  CHECK(slabs.used_bytes() > 7 * kMiB);
  std::ranges::sort(held, {}, &SlabAllocator::Allocation::data);
  CHECK(std::ranges::adjacent_find(held, [](auto& a, auto& b) { return a.data + a.bytes > b.data; }) ==
        held.end());
  for (const auto& block : held) slabs.Free(block);
}

TEST_CASE("gaps between blocks that live on are given back, rather than refuse blocks of another size") {
  constexpr size_t kSmall = 256 << 10;
  SlabAllocator slabs(DramPages(), {32 * kMiB, PageHeap::Gaps::kReturned});
  std::vector<SlabAllocator::Allocation> held;
  std::vector<SlabAllocator::Allocation> freed;
  for (int i = 0; i < 64; ++i) {
    std::memset(held.emplace_back(slabs.Allocate(kSmall)).data, 1, kSmall);
    std::memset(freed.emplace_back(slabs.Allocate(kSmall)).data, 2, kSmall);
  }
  for (const auto& block : freed) slabs.Free(block);
  slabs.Trim();
  for (int i = 0; i < 7; ++i) REQUIRE(held.emplace_back(slabs.Allocate(2 * kMiB)).data != nullptr);
  CHECK(slabs.mapped_bytes() == 30 * kMiB);
  unsigned char resident = 1;
  REQUIRE(mincore(freed[9].data, 1, &resident) == 0);
  CHECK(resident == 0);
  CHECK(held[9].data[kSmall - 1] == std::byte{1});

  // A gap that is used again counts again.
  for (int i = 0; i < 8; ++i) REQUIRE(held.emplace_back(slabs.Allocate(kSmall)).data != nullptr);
  CHECK(slabs.Allocate(kSmall).data == nullptr);
  for (const auto& block : held) slabs.Free(block);
  slabs.Trim();
  slabs.Trim();
  CHECK(slabs.mapped_bytes() == 0);
}

TEST_CASE("a thread gets back what it has freed, and a full tier takes it from other threads") {
  constexpr size_t kBytes = 32 << 10;
  SlabAllocator slabs(DramPages(), {8 * kMiB});
  const SlabAllocator::Allocation first = slabs.Allocate(kBytes);
  const SlabAllocator::Allocation second = slabs.Allocate(kBytes);
  slabs.Free(first);
  slabs.Free(second);
  const SlabAllocator::Allocation again = slabs.Allocate(kBytes);
  CHECK(again.data == second.data);
  std::jthread([&] { slabs.Free(again); }).join();
  const SlabAllocator::Allocation all = slabs.Allocate(8 * kMiB);
  REQUIRE(all.data != nullptr);
  slabs.Free(all);
}

TEST_CASE("input and output congest the pool past their eighth, and cost no job its state") {
  Pool pool({.limit_bytes = 16 * kMiB, .hbm_mode = HbmMode::kOff});
  Account account;
  const Block state = pool.Allocate(8 * kMiB, &account);
  const Block fits = pool.CountInTransit(2 * kMiB);
  CHECK_FALSE(pool.IsCongested());
  Block more = pool.CountInTransit(7 * kMiB);
  CHECK(pool.IsCongested());
  CHECK_NOTHROW(pool.Allocate(1, &account));
  CHECK(pool.Stats().dram_used_bytes == 17 * kMiB);
  more = {};
  CHECK(pool.Stats().dram_used_bytes == 10 * kMiB);
}

}  // namespace
}  // namespace penstock::memory
