#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "engine/data/layout.h"
#include "engine/data/text.h"
#include "memory/pool.h"

namespace penstock::engine {

class Bundle;
using BundleRef = std::shared_ptr<const Bundle>;

// Immutable records in DRAM, one after the other. Any thread may read them. `owner` keeps the
// records and their long strings alive, be it a pooled block or a borrowed network buffer, and is
// released with the last reference.
class Bundle {
 public:
  Bundle(LayoutPtr layout, const std::byte* records, size_t count, std::shared_ptr<const void> owner)
      : layout_(std::move(layout)), records_(records), count_(count), owner_(std::move(owner)) {}

  const Layout& layout() const { return *layout_; }
  const LayoutPtr& shared_layout() const { return layout_; }
  size_t size() const { return count_; }
  const std::byte* record(size_t row) const { return records_ + row * layout_->stride; }

  // Shares the buffer, and so keeps all of it alive.
  BundleRef Slice(size_t first, size_t count) const {
    return std::make_shared<Bundle>(layout_, record(first), count, owner_);
  }

 private:
  LayoutPtr layout_;
  const std::byte* records_;
  size_t count_;
  std::shared_ptr<const void> owner_;
};

// Fills a bundle in pooled memory. Used by one thread at a time. Throws memory::OutOfMemory, and
// is then as it was.
class BundleBuilder {
 public:
  BundleBuilder(LayoutPtr layout, memory::Allocator allocator)
      : layout_(std::move(layout)), allocator_(allocator), texts_(allocator) {}

  // Room for `count` records in all. Growing moves the records, here and in Append.
  void Reserve(size_t count);
  // Returns the first of `count` new records, uninitialised.
  std::byte* Append(size_t count = 1) {
    if (size_ + count > capacity_) Reserve(size_ + (count > size_ ? count : size_));
    return record(std::exchange(size_, size_ + count));
  }
  void DropLast() { --size_; }
  // Keeps the room, and the strings.
  void Clear() { size_ = 0; }

  const Layout& layout() const { return *layout_; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  int node() const { return block_.node(); }
  std::byte* record(size_t row) const { return block_.data() + row * layout_->stride; }
  // For the records' long strings.
  TextArena& texts() { return texts_; }

  // Leaves the builder empty. The records stay where they are.
  BundleRef Finish();

 private:
  LayoutPtr layout_;
  memory::Allocator allocator_;
  memory::Block block_;
  TextArena texts_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace penstock::engine
