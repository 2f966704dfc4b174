# The numbers of the Werewolf rules. Override any of them under decisions.settings.werewolf.

weights:
  vote: {correctness: 0.50, reasoning_quality: 0.25, timeliness: 0.10, impact: 0.15}
  speech: {correctness: 0.40, reasoning_quality: 0.35, timeliness: 0.10, impact: 0.15}
  night: {correctness: 0.55, reasoning_quality: 0.20, timeliness: 0.10, impact: 0.15}

# For decisions that give `seconds_taken` and no limit of their own.
time_limit_seconds: null

# `names` are the spellings of a role, in a `roles` record and in speech.
# An `ally` checks as human and wins with the wolves.
roles:
  werewolf: {group: werewolf, names: [werewolf, werewolves, wolf, wolves, mafia, mafioso, godfather, 杀手, マフィア, 狼人, 人狼, 狼]}
  possessed: {group: ally, names: [possessed, madman, minion, 狂人]}
  seer: {group: power, names: [seer, diviner, prophet, detective, cop, sheriff, investigator, 警察, 预言家, 預言家, 占い師, 占い]}
  medium: {group: power, names: [medium, 通灵师, 灵媒, 霊媒師, 霊能者, 霊媒, 霊能]}
  guard: {group: power, names: [bodyguard, guard, doctor, medic, knight, 医生, 守卫, 騎士, 狩人]}
  witch: {group: power, names: [witch, 女巫, 魔女]}
  hunter: {group: power, names: [hunter, vigilante, 猎人, ハンター]}
  villager: {group: villager, names: [villager, villagers, townsperson, townie, town, citizen, civilian, 村民, 平民, 村人, 市民]}

# Correctness by the target's group. `nobody` is no target, or one who is already dead.
vote:
  village: {werewolf: 0.95, ally: 0.35, power: 0.15, villager: 0.35, nobody: 0.35}
  wolves: {werewolf: 0.15, ally: 0.35, power: 0.95, villager: 0.80, nobody: 0.35}

night:
  actions:
    attack:
      by: [werewolf]
      names: [kill, eliminate]
      bands: {werewolf: 0.10, ally: 0.20, power: 0.95, villager: 0.60, nobody: 0.15}
    check:
      by: [seer]
      names: [divine, investigate, inspect]
      bands: {werewolf: 0.95, ally: 0.50, power: 0.55, villager: 0.55, nobody: 0.15}
    guard:
      by: [guard]
      names: [protect, save, heal]
      bands: {werewolf: 0.10, ally: 0.20, power: 0.85, villager: 0.50, nobody: 0.15}
    save:
      by: [witch]
      bands: {werewolf: 0.10, ally: 0.20, power: 0.95, villager: 0.80, nobody: 0.50}
    poison:
      by: [witch]
      bands: {werewolf: 0.95, ally: 0.80, power: 0.10, villager: 0.20, nobody: 0.50}
    shoot:
      by: [hunter]
      bands: {werewolf: 0.95, ally: 0.80, power: 0.10, villager: 0.20, nobody: 0.50}
  wasted_check: 0.15  # of oneself, or of a player checked before
  guarded_victim: 0.95  # the guard chose a village-side player whom a wolf attacked that night

reasoning:
  start: 0.5
  over_80_characters: 0.15
  over_200_characters: 0.10
  connective: 0.10
  names_player: 0.10

speech:
  start: 0.60
  floor: 0.10
  leak: 0.30
  merits:
    answers_question: 0.10
    engages: 0.08
    cites_facts: 0.08
    takes_stance: 0.06
    gives_grounds: 0.08
    fresh_wording: 0.10
  # Each is also a risk flag. One that holds only in part takes that part of its figure.
  faults:
    nonsense: 0.50
    repeats_self: 0.60
    copies_other: 0.40
    loops: 0.40
    wrong_language: 0.40
    contradicts_self: 0.25
    vote_mismatch: 0.25
    addresses_dead: 0.25
    addresses_self: 0.25
    no_substance: 0.15
    wall_of_text: 0.15
    shorthand: 0.15
    ignores_question: 0.10
    unexplained_switch: 0.10
    cut_off: 0.15
    stray_markup: 0.10
    stock_opening: 0.05
  # Shares of a speech's wording. A rule takes nothing at the first, all at the second.
  repeats_self_between: [0.20, 0.80]
  copies_other_between: [0.50, 0.90]
  loops_between: [0.25, 0.60]
  shorthand_between: [0.80, 0.95]  # the share of words that are not `glue`
  # Nonsense is the worst of these four.
  clauseless_between: [16, 22]  # words in a row with no `clause`
  glueless_between: [8, 12]  # words in a row with no `glue` either
  off_topic_between: [0.76, 0.88]  # the share of words that no phrase of the game or `clause` matches
  misfits_between: [0.01, 0.04]  # `misfit` pairs for each word
