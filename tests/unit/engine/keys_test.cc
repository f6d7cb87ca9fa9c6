// Resident keys, what records keep of them, and the table that is probed by them.

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "engine/data/fields.h"
#include "engine/expression/cast.h"
#include "engine/state/key_table.h"
#include "tests/support/catch.h"

namespace penstock::engine {
namespace {

using Parts = std::vector<KeyCodec::Part>;

// A batch of keys, drawn from the values that are most likely to go wrong.
struct KeyBatch {
  KeyBatch(const Parts& parts, std::mt19937_64& random, TextArena& texts, int64_t spread) : codec(parts) {
    for (const auto& [type, nullable] : parts) {
      Vector& vector = vectors.emplace_back(type.lane());
      for (size_t row = 0; row < kBatchRows; ++row) {
        const auto small = static_cast<int64_t>(random() % spread) - spread / 2;
        if (type.lane() == Lane::kInt) {
          const IntRange range = RangeOf(type);
          const int64_t edges[] = {0, range.least, range.greatest,
                                   type == Type::kBigInt ? KeyCodec::kNullStandIn : -1};
          vector.values<int64_t>()[row] = random() % 4 == 0 ? edges[random() % 4] : small % range.greatest;
        } else if (type.IsText()) {
          vector.values<Text>()[row] =
              texts.Copy(std::string(random() % 16, 'x') + (small == 0 ? "" : std::to_string(small)));
        } else if (type.IsReal()) {
          vector.values<double>()[row] = static_cast<double>(small) / 4;
        } else {
          vector.values<uint8_t>()[row] = small & 1;
        }
        if (nullable && random() % 5 == 0) vector.SetNull(row);
      }
    }
    for (const Vector& vector : vectors) columns.push_back(&vector);
    codec.Encode(columns, kBatchRows, keys.data());
  }

  static std::vector<Value> KeyAt(const std::vector<Vector>& from, size_t row) {
    std::vector<Value> values;
    values.reserve(from.size());
    for (const Vector& vector : from) values.push_back(ValueAt(vector, row));
    return values;
  }

  KeyCodec codec;
  std::vector<Vector> vectors;
  std::vector<const Vector*> columns;
  std::vector<uint64_t> keys = std::vector<uint64_t>(kBatchRows);
};

struct KeyFixture {
  memory::Pool pool{{.limit_bytes = size_t{256} << 20}};
  TextArena texts{{&pool}};
  std::mt19937_64 random{11};
  const std::vector<Parts> shapes = {
      {{Type::kBigInt, false}},
      {{Type::kBigInt, true}},
      {{Type::kInt, true}, {{TypeId::kSmallInt}, true}, {Type::kBoolean, true}, {{TypeId::kTinyInt}, false}},
      {{Type::kDate, true}, {Type::kInt, false}},
      {{Type::kTimestamp, true}},
      {{Type::kDouble, true}},
      {{Type::kString, true}},
      {{Type::kBigInt, false}, {Type::kBigInt, true}},
  };
};

TEST_CASE_METHOD(KeyFixture, "a key comes back from its resident key and the little that its record keeps") {
  const size_t kept_bytes[] = {0, 1, 0, 0, 0, 9, 17, 17};
  for (size_t shape = 0; shape < shapes.size(); ++shape) {
    CAPTURE(shape);
    const KeyBatch batch(shapes[shape], random, texts, 1000);
    Layout layout;
    const RecordKey key(batch.codec, layout);
    CHECK(key.bytes() == kept_bytes[shape]);
    std::vector<std::byte> records(1 + kBatchRows * key.bytes());
    key.Store(batch.columns, EveryRow(kBatchRows), records.data(), key.bytes(), texts);
    std::vector<Pair> pairs(kBatchRows);
    for (size_t row = 0; row < kBatchRows; ++row) pairs[row] = {batch.keys[row], &records[row * key.bytes()]};
    std::vector<Vector> loaded;
    loaded.reserve(batch.vectors.size());
    for (const Vector& vector : batch.vectors) loaded.emplace_back(vector.lane());
    key.Load(pairs, loaded);
    for (size_t row = 0; row < kBatchRows; ++row)
      REQUIRE((KeyBatch::KeyAt(loaded, row) == KeyBatch::KeyAt(batch.vectors, row)));
  }
}

TEST_CASE_METHOD(KeyFixture, "a table has one record for each key, as it grows and whatever collides") {
  const bool collides = GENERATE(false, true);
  for (const Parts& parts : shapes) {
    Layout layout;
    const RecordKey key(KeyCodec(parts), layout);
    KeyTable table(key, key.bytes() + sizeof(size_t), {&pool});
    std::map<std::vector<Value>, size_t> numbers;
    for (const int64_t spread : {3, 50, 5000, 50}) {
      KeyBatch batch(parts, random, texts, spread);
      if (collides && key.codec().hashed()) {
        for (uint64_t& resident : batch.keys) resident = resident >> 55 | 1;
      }
      std::byte* known[kBatchRows];
      table.Find({batch.columns, batch.keys}, known);
      for (size_t row = 0; row < kBatchRows; ++row) {
        const auto found = numbers.find(KeyBatch::KeyAt(batch.vectors, row));
        REQUIRE((known[row] == nullptr ? 0 : LoadUnaligned<size_t>(known[row] + key.bytes())) ==
                (found == numbers.end() ? 0 : found->second));
      }
      std::byte* records[kBatchRows];
      table.FindOrAdd({batch.columns, batch.keys}, records);
      for (size_t row = 0; row < kBatchRows; ++row) {
        const auto [entry, is_new] =
            numbers.try_emplace(KeyBatch::KeyAt(batch.vectors, row), numbers.size() + 1);
        REQUIRE(LoadUnaligned<size_t>(records[row] + key.bytes()) == (is_new ? 0 : entry->second));
        StoreUnaligned(records[row] + key.bytes(), entry->second);
      }
    }
    std::set<size_t> listed;
    Pair some[100];
    size_t position = 0;
    while (const size_t count = table.List(position, some)) {
      for (const Pair& pair : std::span(some, count))
        REQUIRE(listed.insert(LoadUnaligned<size_t>(pair.record + key.bytes())).second);
    }
    CHECK(listed.size() == numbers.size());
    CHECK(table.size() == numbers.size());
  }
}

TEST_CASE_METHOD(KeyFixture, "a table that filled while memory was short grows on when there is plenty") {
  Layout layout;
  const RecordKey key(KeyCodec(shapes[0]), layout);
  memory::Account account;
  memory::Block other_state = pool.Charge(pool.limit_bytes() / 2, &account);
  KeyTable table(key, sizeof(size_t), {&pool, &account});
  std::set<uint64_t> keys;
  for (int round = 0; round < 8; ++round) {
    if (round == 1) other_state = {};
    const KeyBatch batch(shapes[0], random, texts, 1 << 30);
    std::byte* records[kBatchRows];
    // Few at a time, so that it grows by one step and is then asked for more.
    for (size_t row = 0; row < kBatchRows; row += 8)
      table.FindOrAdd({batch.columns, std::span(batch.keys).subspan(row, 8)}, records);
    keys.insert(batch.keys.begin(), batch.keys.end());
  }
  CHECK(table.size() == keys.size());
}

TEST_CASE("a string of any length is itself, inline or not") {
  const std::string letters = "abcdefghijklmnopqrstuvwxyz0123456789+-*/\xff";
  for (size_t size = 0; size <= letters.size(); ++size) {
    const std::string copy = letters.substr(letters.size() - size);
    const Text text(std::string_view(letters).substr(letters.size() - size));
    CHECK(text.view() == copy);
    CHECK((text == Text(copy)));
    for (size_t changed = 0; changed < size; ++changed) {
      std::string other = copy;
      other[changed] = '\0';
      REQUIRE(!(text == Text(other)));
    }
  }
}

}  // namespace
}  // namespace penstock::engine
