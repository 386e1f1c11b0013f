#include <algorithm>
#include <cmath>

#include "model.hpp"
#include "places.hpp"
#include "support/dice.hpp"

namespace samebits::test {
namespace {

using enum dtype;
constexpr dtype float_types[] = {float16, bfloat16, float32, float64};
constexpr dtype number_types[] = {int8,  uint8,  int16,   uint16,   int32,   uint32,
                                  int64, uint64, float16, bfloat16, float32, float64};

constexpr int step_count = 4099;
// Every position in a word is a target, and so are both neighbours of a variable that is not.
constexpr int variable_count = 8;
constexpr int targets[] = {0, 1, 3, 6};

constexpr atomic_options option_sets[] = {{},
                                          {.scope = thread_scope::block},
                                          {.scope = thread_scope::system},
                                          {.order = std::memory_order_acq_rel},
                                          {thread_scope::system, std::memory_order_seq_cst}};

element_bits random_float(action what, dtype type, dice& roll) {
  const long double sign = roll.chance(0.5) ? -1 : 1;
  if (what == action::mul) return encode(sign * std::exp2((roll.fraction() - 0.5) / 4), type);
  return encode(sign * (0.25 + 8 * roll.fraction()), type);
}

element_bits random_operand(action what, dtype type, dice& roll) {
  const type_facts& facts = facts_of(type);
  const element_bits one_bit = element_bits{1} << roll.below(std::int64_t{8} * facts.bytes);
  if (what == action::cas) return encode(roll.one_of({-3, 1, 2}), type);
  if (facts.is_float()) return random_float(what, type, roll);
  if (what == action::bit_or) return one_bit;
  if (what == action::bit_and) return facts.all_ones() ^ one_bit;
  return (roll.word() | (what == action::mul ? 1 : 0)) & facts.all_ones();
}

// Any grouping of these gives the same result, even in bfloat16.
element_bits order_free_operand(action what, dtype type, int position, dice& roll) {
  if (what == action::inc || what == action::dec) return 100;
  if (!facts_of(type).is_float() || what == action::min || what == action::max)
    return random_operand(what, type, roll);
  if (what == action::mul) return encode(position % 700 == 0 ? 2 : roll.one_of({-1, 1}), type);
  return encode(position % 50 < 2 ? roll.one_of({1, 1, -1}) : 0, type);
}

// Runs of steps share a variable or scatter, so that warps meet both.
operation_trial contended_trial(dtype type, const std::vector<action>& actions, bool store_form, dice& roll) {
  const bool clears_bits = actions[0] == action::bit_and;
  operation_trial trial{type, bit_list(variable_count, encode(clears_bits ? -1 : 1, type)), {}, store_form};
  for (int i = 0; i < step_count; ++i) {
    const action what = actions[roll.below(std::ssize(actions))];
    const int variable = targets[i / 256 % 2 == 0 ? i / 512 % 4 : roll.below(4)];
    const element_bits operand =
        store_form ? order_free_operand(what, type, i, roll) : random_operand(what, type, roll);
    trial.steps.push_back({what, variable, operand, random_operand(action::cas, type, roll)});
  }
  return trial;
}

std::string describe(const operation_trial& trial) {
  return std::string(name_of(trial.type)) + ", action " +
         std::to_string(static_cast<int>(trial.steps[0].what)) + ", scope " +
         std::to_string(static_cast<int>(trial.options.scope));
}

class Atomics : public InEachPlace {
 protected:
  static operation_outcome run(const operation_trial& trial) {
    return on_host() ? run_on_host(trial) : run_on_gpu(trial, GetParam());
  }

  static void expect_valid_order(const operation_trial& trial) {
    const operation_outcome outcome = run(trial);
    for (int variable = 0; variable < std::ssize(trial.variables); ++variable) {
      EXPECT_TRUE(has_valid_order(trial, outcome, variable)) << describe(trial) << ", variable " << variable;
    }
  }

  static void expect_serial_result(const operation_trial& trial) {
    bit_list expected = trial.variables;
    for (const step& next : trial.steps)
      expected[next.variable] = after(expected[next.variable], next, trial.type);
    const bit_list variables = run(trial).variables;
    for (std::size_t variable = 0; variable < variables.size(); ++variable) {
      EXPECT_EQ(with_one_nan(variables[variable], trial.type), with_one_nan(expected[variable], trial.type))
          << describe(trial) << ", variable " << variable;
    }
  }

  static bit_list encode_all(dtype type, std::initializer_list<long double> values) {
    bit_list bits;
    for (const long double value : values) bits.push_back(encode(value, type));
    return bits;
  }

  // Checks what one step on one variable returns and leaves.
  static void expect_step(dtype type, long double old, action what, long double operand, long double left) {
    const operation_outcome outcome = run({type, {encode(old, type)}, {{what, 0, encode(operand, type)}}});
    EXPECT_EQ(outcome.returned[0], encode(old, type)) << name_of(type);
    EXPECT_EQ(with_one_nan(outcome.variables[0], type), encode(left, type)) << name_of(type);
  }

  dice roll_{3};
};

TEST(OrderCheck, RejectsLostUpdatesAndUnreachableCycles) {
  const operation_trial adds{int32, {0}, {{action::add, 0, 1}, {action::add, 0, 1}}};
  EXPECT_TRUE(has_valid_order(adds, {{2}, {1, 0}}, 0));
  EXPECT_FALSE(has_valid_order(adds, {{1}, {0, 0}}, 0));
  EXPECT_FALSE(has_valid_order(adds, {{2}, {1, 1}}, 0));
  const operation_trial flips{int32, {0}, {{action::bit_xor, 0, 1}, {action::bit_xor, 0, 1}}};
  EXPECT_FALSE(has_valid_order(flips, {{0}, {4, 5}}, 0));
}

TEST_P(Atomics, OldValuesFormOneOrder) {
  for (const dtype type : number_types) {
    for (const action what : actions_of(type))
      expect_valid_order(contended_trial(type, {what}, false, roll_));
  }
}

TEST_P(Atomics, OperationsMixInEveryScopeAndOrder) {
  for (const dtype type : number_types) {
    std::vector<action> actions = actions_of(type);
    // Scrambled bits make subnormals and NaNs, which have their own tests.
    if (facts_of(type).is_float()) std::erase(actions, action::update);
    actions.push_back(action::load);
    for (const atomic_options& options : option_sets) {
      operation_trial trial = contended_trial(type, actions, false, roll_);
      trial.options = options;
      expect_valid_order(trial);
    }
  }
}

TEST_P(Atomics, FormsThatReturnNothingLoseNothing) {
  for (const dtype type : number_types) {
    for (const action what : actions_of(type)) {
      if (what == action::exch || what == action::cas || what == action::update) continue;
      operation_trial trial = contended_trial(type, {what}, true, roll_);
      expect_serial_result(trial);
      trial.options = option_sets[roll_.between(1, std::ssize(option_sets) - 1)];
      expect_serial_result(trial);
    }
  }
}

TEST_P(Atomics, LoadsSeeOnlyWholeStores) {
  for (const dtype type : number_types) {
    const element_bits ones = facts_of(type).all_ones();
    const element_bits first = 0x5555555555555555 & ones;
    operation_trial trial{
        type, bit_list(3, first), {}, true, option_sets[roll_.below(std::ssize(option_sets))]};
    for (int i = 0; i < step_count; ++i) {
      trial.steps.push_back({i % 3 == 0 ? action::exch : action::load, 1, i % 2 == 0 ? ones : 0});
    }
    const operation_outcome outcome = run(trial);
    const auto was_stored = [&](element_bits bits) { return bits == first || bits == ones || bits == 0; };
    EXPECT_TRUE(std::ranges::all_of(outcome.returned, was_stored)) << name_of(type);
    EXPECT_EQ(outcome.variables, (bit_list{first, outcome.variables[1] == 0 ? 0 : ones, first}))
        << name_of(type);
  }
}

TEST_P(Atomics, AcquireAndReleaseMakeALock) {
  EXPECT_EQ(on_host() ? count_under_lock_on_host(2000) : count_under_lock_on_gpu(2000, GetParam()), 2000);
}

TEST_P(Atomics, MinAndMaxOrderEveryPairOfSpecialValues) {
  for (const dtype type : float_types) {
    const type_facts& facts = facts_of(type);
    bit_list values = {0, 1, encode(2, type), facts.infinity(), facts.infinity() + 1, encode(NAN, type)};
    for (int i = 0; i < 6; ++i) values.push_back(values[i] | facts.top_bit());
    for (const element_bits operand : values) {
      for (const int variant : {0, 1, 2, 3}) {
        operation_trial trial{type, values, {}, variant >= 2};
        for (int variable = 0; variable < std::ssize(values); ++variable) {
          trial.steps.push_back({variant % 2 == 0 ? action::min : action::max, variable, operand});
        }
        expect_serial_result(trial);
      }
    }
  }
}

TEST_P(Atomics, OneNanSurvivesARaceOfMinAndMax) {
  for (const dtype type : float_types) {
    for (int variant = 0; variant < 8; ++variant) {
      operation_trial trial = contended_trial(type, {action::min, action::max}, variant % 2 == 0, roll_);
      step& poisoned = trial.steps[roll_.below(step_count)];
      poisoned.operand = encode(NAN, type) | (variant < 4 ? facts_of(type).top_bit() : 0);
      EXPECT_TRUE(std::isnan(value_of(run(trial).variables[poisoned.variable], type))) << name_of(type);
    }
  }
}

TEST_P(Atomics, MaxHandlesSignsAndRetryLoopsEndOnNan) {
  for (const dtype type : float_types) {
    expect_step(type, -5, action::max, -0.0, -0.0);
    expect_step(type, -2, action::max, 3, 3);
    expect_step(type, NAN, action::max, 4, NAN);
    expect_step(type, NAN, action::mul, 4, NAN);
  }
}

TEST_P(Atomics, CasComparesBits) {
  for (const dtype type : float_types) {
    const element_bits nan = facts_of(type).infinity() + 5;
    const element_bits one = encode(1, type);
    const std::vector<step> steps = {{action::cas, 0, one, encode(-0.0, type)},
                                     {action::cas, 1, one, nan},
                                     {action::cas, 2, one, nan + 1}};
    EXPECT_EQ(run({type, {0, nan, nan}, steps}).variables, (bit_list{0, one, nan})) << name_of(type);
  }
}

TEST_P(Atomics, NarrowTypesLeaveTheirNeighboursAlone) {
  EXPECT_EQ(run({int8, {11, 22, 33, 44}, {{action::cas, 0, 55, 11}}}).variables, (bit_list{55, 22, 33, 44}));
  for (const bool store_form : {false, true}) {
    EXPECT_EQ(run({uint8, {250, 7}, {{action::add, 0, 10}}, store_form}).variables, (bit_list{4, 7}));
    const step add_half{action::add, 2, encode(0.5, float16)};
    EXPECT_EQ(run({float16, encode_all(float16, {1, -0.0, 2, -0.0}), {add_half}, store_form}).variables,
              encode_all(float16, {1, -0.0, 2.5, -0.0}));
  }
}

TEST_P(Atomics, CountersWrapAtTheirLimit) {
  for (const dtype type : {int8, uint8, int16, uint16, int32, uint32, int64, uint64}) {
    expect_step(type, 0, action::inc, 2, 1);
    expect_step(type, 1, action::inc, 2, 2);
    expect_step(type, 2, action::inc, 2, 0);
    expect_step(type, 0, action::dec, 2, 2);
    expect_step(type, 7, action::dec, 2, 2);
    expect_step(type, 2, action::dec, 2, 1);
  }
}

INSTANTIATE_TEST_SUITE_P(In, Atomics, testing::Values(place::host, place::global, place::shared), place_name);

}  // namespace
}  // namespace samebits::test
