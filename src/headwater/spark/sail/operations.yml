# The expressions that may run on Sail. tests/library/spark/test_sail_operations.py compares each entry with Apache Spark.
#
# names: Spark's names for it.
# takes: its arguments. The first entry that fits is used. Each is one of:
#   a type       that type, or one that Spark would cast to it (see `implicit_casts`)
#   =type        exactly that type
#   T            the type that all the T arguments have in common, which must be in `over`
#   K            as T, but in the form in which Spark compares it
#   /pattern/    a literal whose text matches, with `examples` for the test
#   a last `...` repeats the argument before it
# gives: its type, T, or the name of a rule in types.py.
# sail: what Sail runs in its place, if that is not the same call. {0} is an argument, {all} all of them,
#   {type} the result's type and {over} the window. {unproved} fails the query, for values outside what is proved.
#   Whatever fails on Sail is run again on Apache Spark, so Sail may fail more often than Spark but never less.
# same: the `sail` text only spells the call out, or guards it; Sail's own call would not give a wrong answer.
# local: its result depends on the session's time zone. Outside UTC, its first argument goes through `in_a_zone`.
# kind: aggregate, window or generator, if it is not a function of one row.

implicit_casts:
  bigint: [int]
  decimal: [int, bigint]
  double: [int, bigint, decimal]
  string: [int, bigint, decimal, date]
  date: [timestamp, timestamp_ntz]
  timestamp: [date]

# In Spark, NaN equals NaN and is the largest double, and -0.0 equals 0.0.
keys:
  double: "nanvl({0} + 0D, cast('NaN' as double))"

# Sail drops a cast whose result is compared with a literal, and with it the rounding and the check of its size.
# A function around the cast stops that. An operator would too, but Sail takes exponential time to plan those.
after_a_cast: {int: &as_it_is "least({0}, null)", bigint: *as_it_is, decimal: *as_it_is}

# Sail knows a zone's rules only until 2099, and builds of those rules differ before 1970.
# Some of its timestamps carry UTC in place of the session's zone, until they are cast.
in_a_zone:
  timestamp: "cast(if(unix_micros({0}) not between 0L and 4102358400000000L, {unproved}, {0}) as timestamp)"
  timestamp_ntz: &modern "if(year({0}) not between 1970 and 2099, {unproved}, {0})"
  date: *modern
  string: "if(not {0} rlike '^(19[7-9]|20)', {unproved}, {0})"

orderable: &orderable [boolean, int, bigint, decimal, double, string, date, timestamp, timestamp_ntz]
exact: &exact [int, bigint, decimal, string, date, timestamp, timestamp_ntz]

casts:
  - {from: [int, bigint], to: [int, bigint, decimal, double, string]}
  - {from: [boolean], to: [int, bigint, string]}
  - {from: [decimal], to: [int, bigint, decimal, string]}
  - {from: [decimal], to: [double], sail: "cast(cast({0} as string) as double)"}
  - {from: [double], to: [int, bigint]}
  - from: [double]
    to: [decimal]
    # Spark rounds a double's shortest digits, and not its binary value. Java and Rust agree on the first 15.
    sail: "cast(cast(case when abs({0}) < 4e-1D / 1e{scale}D then 0D when abs({0}) >= 1e15D / 1e{scale}D then {unproved} else {0} end as string) as {type})"
  - from: [string]
    to: [int, bigint]
    sail: "cast(if(not {0} rlike '^ *[+-]?[0-9]+ *$', {unproved}, trim({0})) as {type})"
  - from: [string]
    to: [decimal]
    sail: "cast(if(not {0} rlike '^ *[+-]?[0-9]{{1,18}}([.][0-9]{{1,18}})? *$', {unproved}, trim({0})) as {type})"
  - from: [string]
    to: [double]
    sail: "cast(if(not {0} rlike '^ *[+-]?[0-9]+([.][0-9]+)?([eE][+-]?[0-9]{{1,2}})? *$', {unproved}, trim({0})) as double)"
  - from: [string]
    to: [date]
    sail: &text_to_date "cast(if(not {0} rlike '^[1-9][0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}}($|[ T])', {unproved}, substring({0}, 1, 10)) as date)"
  - from: [string]
    to: [timestamp]
    local: true
    sail: &text_to_timestamp "cast(if(not {0} rlike '^[1-9][0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}}([ T][0-9]{{2}}:[0-9]{{2}}:[0-5][0-9]([.][0-9]{{1,6}})?Z?)?$', {unproved}, {0}) as timestamp)"
  - from: [string]
    to: [timestamp_ntz]
    sail: "cast(if(not {0} rlike '^[1-9][0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}}([ T][0-9]{{2}}:[0-9]{{2}}:[0-5][0-9]([.][0-9]{{1,6}})?)?$', {unproved}, {0}) as timestamp_ntz)"
  - {from: [date], to: [string, timestamp_ntz]}
  - {from: [date], to: [timestamp], local: true}
  - {from: [timestamp], to: [string, date], local: true}
  - {from: [timestamp_ntz], to: [string, date]}

operations:
  # Logic
  - {names: [and, or], takes: [boolean, boolean], gives: boolean, sail: "({0} {name} {1})", same: true}
  - {names: [not], takes: [boolean], gives: boolean, sail: "(not {0})", same: true}
  - {names: ["==", "=", "<", "<=", ">", ">=", "<=>"], takes: [K, K], over: *orderable, gives: boolean, sail: "({0} {name} {1})", same: true}
  - {names: [in], takes: [K, K, ...], over: *orderable, gives: boolean, sail: "({0} in ({rest}))", same: true}
  - {names: [isnull, isnotnull], takes: [T], over: [*orderable, array], gives: boolean}
  - {names: [isnan], takes: [=double], gives: boolean, sail: "coalesce(isnan({0}), false)"}
  - {names: [if], takes: [boolean, T, T], over: [*orderable, array], gives: T, sail: "case when {0} then {1} else {2} end", same: true}
  - {names: [coalesce], takes: [T, ...], over: [*orderable, array], gives: T}
  - {names: [nvl, ifnull], takes: [T, T], over: *orderable, gives: T, sail: "coalesce({all})"}
  - {names: [nullif], takes: [=int, int], gives: int}
  - {names: [nullif], takes: [=bigint, bigint], gives: bigint}
  - {names: [nullif], takes: [=string, =string], gives: string}
  - {names: [least, greatest], takes: [T, T, ...], over: *exact, gives: T}
  - names: [greatest]
    takes: [T, T]
    over: [double]
    gives: T
    sail: "case when {0} is null or not isnan({0}) and (isnan({1}) or {1} + 0D > {0} + 0D) then {1} else {0} end"
  - names: [least]
    takes: [T, T]
    over: [double]
    gives: T
    sail: "case when {0} is null or not isnan({1}) and {1} is not null and (isnan({0}) or {1} + 0D < {0} + 0D) then {1} else {0} end"

  # Arithmetic. Sail's integers wrap around, so they are worked out in a wider type, and the cast back checks them.
  - {names: ["+", "-", "*"], takes: [int, int], gives: int, sail: "cast(cast({0} as bigint) {name} {1} as int)"}
  - names: ["+", "-", "*"]
    takes: [bigint, bigint]
    gives: bigint
    sail: "cast(cast({0} as decimal(19,0)) {name} cast({1} as decimal(19,0)) as bigint)"
  - {names: ["+", "-"], takes: [decimal, decimal], gives: decimal_sum, sail: "({0} {name} {1})", same: true}
  - {names: ["*"], takes: [decimal, decimal], gives: decimal_product, sail: "cast({0} * {1} as {type})", same: true}
  - names: ["/"]
    takes: [decimal, decimal]
    gives: decimal_quotient
    # Sail cuts a quotient off four digits past the dividend's scale. One spare digit is enough to round by.
    sail: "cast(cast({0} as decimal(38,{dividend_scale})) / {1} as {type})"
  - {names: ["+", "-", "*", "/"], takes: [double, double], gives: double, sail: "({0} {name} {1})", same: true}
  - {names: ["%"], takes: [T, T], over: [int, bigint], gives: T, sail: "({0} % {1})", same: true}
  - {names: [negative, abs], takes: [T], over: [int, bigint], gives: T, sail: "cast({name}(cast({0} as decimal(20,0))) as {type})"}
  - {names: [negative, abs], takes: [T], over: [decimal, double], gives: T}
  - {names: [round], takes: [=decimal, "/[0-9]/"], examples: [[0], [1], [4]], gives: decimal_rounded, sail: "cast({0} as {type})"}
  - names: [round]
    takes: [=double, "/[0-9]/"]
    examples: [[0], [2], [4]]
    gives: double
    sail: "cast(cast(cast(cast(case when abs({0}) < 4e-1D / 1e{1}D then 0D when abs({0}) >= 1e15D / 1e{1}D then {unproved} else {0} end as string) as decimal(38,{1})) as string) as double)"
  - {names: [rint], takes: [double], gives: double, sail: "bround({0}, 0)"}
  - {names: [floor, ceil], takes: [=double], gives: bigint, sail: "{name}(if(not abs({0}) < 1e18D, {unproved}, {0}))"}

  # Text
  - names: [upper, lower]
    takes: [=string]
    gives: string
    # The scripts whose letters have the same cases in every version of Unicode, and those that have no cases.
    sail: "{name}(if({0} rlike '[^\\\\x00-\\\\x{{17F}}\\\\x{{400}}-\\\\x{{45F}}\\\\x{{2010}}-\\\\x{{20BF}}\\\\x{{3000}}-\\\\x{{9FFF}}\\\\x{{1F300}}-\\\\x{{1F6FF}}]', {unproved}, {0}))"
    same: true
  - {names: [trim, ltrim, rtrim, md5], takes: [=string], gives: string}
  - {names: [sha2], takes: [=string, "/256|512/"], examples: [[256], [512]], gives: string}
  - {names: [length], takes: [=string], gives: int}
  - {names: [substring, substr], takes: [=string, "/[1-9][0-9]?/", "/[0-9]{1,3}/"], examples: [[1, 2], [3, 0], [2, 99]], gives: string}
  - {names: [concat], takes: [string, ...], gives: string}
  - {names: [concat_ws], takes: ["/'.*'/", string, ...], examples: [["-"], [""]], gives: string}
  - {names: [contains, startswith, endswith], takes: [=string, =string], gives: boolean}
  - {names: [instr], takes: [=string, "/'.+'/"], examples: [["a"], ["b "], ["\u0301"], ["2"]], gives: int}
  - {names: [like], takes: [=string, "/'[^\\\\]*'/"], examples: [["%a%"], ["_"], ["a_c%"], [""]], gives: boolean, sail: "({0} like {1})", same: true}
  - {names: [replace], takes: [=string, "/'.+'/", "/'.*'/"], examples: [["a", "é"], [" ", ""]], gives: string}
  - names: [regexp_replace]
    takes: [=string, "/'\\[\\^?(0-9|a-z|A-Z|[A-Za-z0-9 ,._@$€()/+])+\\]\\+?'/", "/'[^$\\\\]*'/"]
    examples: [["[^0-9]", ""], ["[a-z ]+", "_"], ["[$€,.]", "x"]]
    gives: string
  - {names: [split], takes: [=string, "/'[ ,;:@/_-]'/", "/-1/"], examples: [[" ", -1], ["-", -1]], gives: array<string>}

  # Dates and times. The lake's dates lie in the years 1 to 9999.
  - {names: [to_date], takes: [date], gives: date, sail: "{0}", same: true}
  - {names: [to_date], takes: [=string], gives: date, sail: *text_to_date, same: true}
  - names: [to_date]
    takes: [=string, "/'yyyy-MM-dd'/"]
    examples: [[yyyy-MM-dd]]
    gives: date
    sail: "cast(if(not {0} rlike '^[1-9][0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}}$', {unproved}, {0}) as date)"
    same: true
  - {names: [to_timestamp], takes: [=string], gives: timestamp, sail: *text_to_timestamp, same: true, local: true}
  - names: [to_timestamp]
    takes: [=string, "/'yyyy-MM-dd HH:mm:ss'/"]
    examples: [["yyyy-MM-dd HH:mm:ss"]]
    gives: timestamp
    local: true
    sail: "cast(if(not {0} rlike '^[1-9][0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}} ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]$', {unproved}, {0}) as timestamp)"
    same: true
  # A job that was written for text may be given dates or timestamps. Spark then ignores the format.
  - names: [to_date]
    takes: [date, &ignored_format "/'(yyyy-MM-dd|MM?/dd?/yyyy|dd?/MM?/yyyy)( HH?:mm(:ss)?)?'/"]
    examples: &ignored_formats [[yyyy-MM-dd], ["M/d/yyyy H:mm"], ["dd/MM/yyyy HH:mm:ss"]]
    gives: date
    sail: "{0}"
    same: true
  - {names: [to_timestamp], takes: [timestamp], gives: timestamp, sail: "{0}", same: true}
  - {names: [to_timestamp], takes: [timestamp, *ignored_format], examples: *ignored_formats, gives: timestamp, sail: "{0}", same: true}
  - names: [unix_timestamp]
    takes: [timestamp, *ignored_format]
    examples: *ignored_formats
    gives: bigint
    sail: "(unix_micros({0}) div 1000000L)"
    same: true
  - {names: [year, quarter, month, day, dayofmonth, dayofweek, dayofyear], takes: [date], gives: int}
  - {names: [hour, minute, second], takes: [timestamp], gives: int, local: true}
  - {names: [hour, minute, second], takes: [=timestamp_ntz], gives: int}
  - {names: [datediff], takes: [date, date], gives: int, sail: "(unix_date({0}) - unix_date({1}))", same: true}
  - names: [date_add, date_sub]
    takes: [date, int]
    gives: date
    sail: "if(abs(cast({1} as bigint)) > 100000 or year({0}) not between 300 and 9700, {unproved}, {name}({all}))"
    same: true
  - names: [date_format]
    takes: [timestamp, &time_format "/'((yyyy(?!y)|MM(?!M)|dd(?!d)|HH(?!H)|mm(?!m)|ss(?!s))[-/:. ]?)+'/"]
    examples: &time_formats [[yyyyMMddHH], ["dd/MM/yyyy HH:mm:ss"]]
    gives: string
    local: true
  - names: [date_format]
    takes: [=timestamp_ntz, *time_format]
    examples: *time_formats
    gives: string
    local: true
    sail: "date_format(cast({0} as timestamp), {1})"
    same: true
  - {names: [unix_seconds], takes: [=timestamp], gives: bigint, sail: "((unix_micros({0}) + 62135596800000000L) div 1000000L - 62135596800L)"}
  - names: [timestamp_seconds]
    takes: [bigint]
    gives: timestamp
    sail: "timestamp_seconds(if({0} not between -62135596800L and 253402300799L, {unproved}, {0}))"
    same: true

  # Lists
  - {names: [array], takes: [T, ...], over: [bigint, string], gives: array}
  - {names: [concat], takes: [=array, ...], gives: same_lists}
  - {names: [array_distinct, array_compact], takes: [T], over: [array], gives: T}
  - {names: [sort_array], takes: [T, "/true/"], over: [array], examples: [[true]], gives: T}
  - {names: [size], takes: [T], over: [array], gives: int}
  - {names: [getitem], takes: [T, "/[0-9]+/"], over: [array], examples: [[0], [1]], gives: element, sail: "{0}[{1}]", same: true}
  - {names: [explode, explode_outer], kind: generator, takes: [T], over: [array], gives: element}

  # Aggregates, which may also have a window
  - {names: [count], kind: aggregate, takes: [T], over: *orderable, gives: bigint}
  - {names: [count_distinct], kind: aggregate, takes: [K], over: *orderable, gives: bigint, sail: "count(distinct {0})", same: true}
  - {names: [min, max], kind: aggregate, takes: [T], over: [*exact, boolean], gives: T}
  - {names: [min, max], kind: aggregate, takes: [=double], gives: double, sail: "{name}(if(isnan({0}) or abs({0}) > 1e300D, {unproved}, {0})){over}", same: true}
  - {names: [sum], kind: aggregate, takes: [=int], gives: bigint}
  - {names: [sum], kind: aggregate, takes: [=bigint], gives: bigint, sail: "cast(sum(cast({0} as decimal(19,0))){over} as bigint)"}
  - {names: [sum], kind: aggregate, takes: [=decimal], gives: decimal_total}
  - {names: [sum], kind: aggregate, takes: [=double], gives: double, sail: "(sum({0}){over} + 0D)", same: true}
  - names: [avg]
    kind: aggregate
    takes: [=decimal]
    gives: decimal_mean
    sail: "cast(cast(sum({0}){over} as decimal(38,{dividend_scale})) / cast(nullif(count({0}){over}, 0) as decimal(19,0)) as {type})"
  - {names: [avg], kind: aggregate, takes: [double], gives: double, sail: "(avg({0}){over} + 0D)", same: true}
  # These give their items in no fixed order, so only `sort_array` may be their last step.
  - {names: [collect_list], kind: aggregate, takes: [T], over: [bigint, string], gives: array, unordered: true}
  - {names: [collect_set], kind: aggregate, takes: [T], over: [bigint, string], gives: array, unordered: true}
  - {names: [flatten_collected], kind: aggregate, takes: [T], over: [array], gives: T, unordered: true, sail: "flatten(collect_list({0}))", same: true}

  # Windows
  - {names: [row_number, rank, dense_rank], kind: window, takes: [], gives: int}
  - {names: [lag, lead], kind: window, takes: [T, "/[1-9]/"], over: *orderable, examples: [[1], [2]], gives: T}
