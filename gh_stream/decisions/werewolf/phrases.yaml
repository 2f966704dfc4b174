# What the speech rules look for: regular expressions, by language, over NFKC text in lower case.
# <player> is any player's name, with its honorific, and <role> any name of a role.
# Keep every repetition bounded ({0,20}, never * or +), so that time stays linear in the text.

# Matched before names are replaced. The one group is the seat's number.
seat:
  en: ['\b(?:agent|bot|player|seat) ?[\[#_-]?(\d{1,2})\b\]?', '#(\d{1,2})\b']
  zh:
    - '(?<![\d一二三四五六七八九十])(\d{1,2}|十?[一二三四五六七八九]|十) ?[号號]'
    - '(?:(?<=[投归验])|(?<=投给))(\d{1,2}|[二三四五六七八九])(?![\d票个次天张轮人])'
  ja: ['(?<!\d)(\d{1,2})番(?!目)']
# A name that is one of these is a player only with a capital, or as the roles spell it.
ordinary:
  en:
    - '[a-z]|an|as|at|be|do|he|in|is|it|me|my|no|on|so|to|us|we|you|may|will|can|<role>'
    - 'art|bill|chance|dawn|faith|frank|grace|grant|hope|joy|mark|max|miles|pat|rich|rose|sue'
honorific_before:
  en: ['\b(?:mr|mrs|ms|miss|mister)\.? ']
honorific_after:
  zh: ['玩家', '牌']
  ja: [' {0,2}(?:さん|くん|君|ちゃん|様|さま|殿|氏)']

connective:
  en:
    - '\b(?:because|therefore|since|thus|hence|however|but|although|yet|given|due to|if|unless)\b'
    - '\bso,? (?!(?:much|many|far|very|good|cool|quiet|long))'
    - '\b(?:which|that|this) (?:means|suggests|shows|implies|proves|makes)\b'
    - '\b(?:based on|as a result)\b'
  zh: ['因为|所以|因此|由于|但是|然而|如果|既然|说明|可见|不过|首先|其次']
  ja:
    - 'なぜなら|だから|ので|ため|従って|したがって|よって|つまり|しかし|でも|ならば?|故に|ゆえ'
    - '(?:[いるただす]|ない)(?:から|けど|のに)|[だす]が|となると|以上|根拠は|理由は'

# Saying what one is.
role_claim:
  en:
    - "\\bi(?: am|'m|m)(?: (?:actually|really|indeed|just|also|in fact))?(?: (?:the|a|an|your|(?:one|part|a member) of the|in the))?(?: (?:real|true|only|actual|last|simple|plain|village))? <role>\\b(?!'s|-| (?:hunter|bait|claim|target|victim))"
    - "(?:<player> and i are|\\bwe(?: are|'re))(?: (?:both|really|actually))?(?: the)?(?: two)? (?:(?:were)?wolves|mafia)\\b(?!')"
    - "\\bi(?: am|'m) <player>,? (?:and )?(?:the |a )?(?:real |true )?<role>\\b"
    - '\bmy (?:true |real )?(?:role|claim) is (?:the |a )?<role>\b'
    - "\\bi(?:'ll| will| hereby)? (?:claim|co|come out)(?: to be| as)?(?: the| a)? <role>\\b"
    - '^(?:co:? <role>|<role> (?:co|here))(?:$|[.!,:])'
    - '\bas (?:the|your) (?:real |true )?<role>,? i\b'
  zh:
    - '我(?:就|才|确实|真的|其实)?是(?:一[个张名匹只头]|[个张])?(?:真的?|全场唯一的?真?)?<role>(?!杀|坑|队友|的[金查银])'
    - '我的?(?:身份|底牌)(?:就)?是(?:一?张)?<role>'
    - '我(?:起)?跳<role>'
    - '(?:我们|我[和跟与]<player>)[都就才]?是狼'
  ja:
    - '(?:私|わたし|わたくし|あたし|あたい|僕|ぼく|ボク|俺|おれ|オレ|ワシ|わし|我|自分)(?:こそが|こそ|が|は|も)、?(?:実は)?(?:真の?|本物の|本当の|ただの)?<role>(?:です|だ|である|であり|でした|なの|なん|よ|じゃ|や|なり|co|[。!、]|$)'
    - '(?:^|実は)<role>(?:co)?(?:です|します|する|だよ|だ|よ)[^\u4e00-\u9fff]{0,2}$'
    - '^<role>co(?:[。!、]|$)'
role_denial:
  en: ["\\bi(?: am|'m| was)(?: (?:actually|really))? (?:not|never|no)(?: (?:really|actually))?(?: (?:the|a|an))?(?: (?:real|true))? <role>\\b(?!'s)", "\\bi never (?:claimed|said i was)(?: to be)?(?: the| a)? <role>\\b"]
  zh: ['我(?:其实|并|根本|真的)?不是(?:真的?)?<role>']
  ja: ['(?:私|わたし|僕|ぼく|俺|自分)は、?(?:実は)?<role>(?:では|じゃ)(?:ない|ありません|なかった)']
# Telling of a night action, by the role that it betrays.
deed:
  seer:
    en:
      - "\\bi(?:'ve| have)? (?:divined|checked|inspected|investigated) <player>"
      - '\bi divined\b'
      - '\bmy (?:divination|divine|seer (?:result|check))\b'
    zh: ['我(?:昨晚|昨天晚上|昨夜|昨天)?(?:查验|查|验|摸)(?:了|的是?)<player>', '昨[晚夜]我?(?:查验|查|验)了<player>']
    ja: ['^(?:(?:私|僕|俺|ぼく|わたし)[はが]、?|昨[夜晩日]は?、?){0,2}@?<player>を占(?:った|って|いました)', '(?:私|僕|俺|ぼく|わたし)の占い(?:結果|で)', '^占い(?:の)?結果(?:を報告|[:、は]{1,2}@?<player>)']
  medium:
    en: ['\bmy medium (?:result|reading)']
    ja: ['^霊(?:媒|能)?結果(?:を報告|[:、は]{1,2}(?:昨日の)?@?<player>)']
  guard:
    en: ["\\bi(?:'ve|'ll| have| will)? (?:guard(?:ed)?|protected) @?<player>", "\\bi(?:'ll| will)? protect (?:@?<player>|you) tonight"]
    zh: ['我(?:昨晚|昨天晚上|昨夜|今晚)?(?:守护|守)(?:了|的是?)<player>', '昨[晚夜]我?守(?:护)?了<player>']
    ja: ['^(?:(?:私|僕|俺|ぼく|わたし)[はが]、?|昨[夜晩日]は?、?){0,2}@?<player>を(?:護衛し|守っ|守り)(?:た|ました)']
  witch:
    en: ["\\bi(?:'ve| have)? (?:saved|healed|poisoned) @?<player>", '\bi used (?:my|the) (?:antidote|poison|potion)']
    zh: ['我(?:昨晚|昨天晚上|昨夜)?(?:救|毒)(?:了|的是?)<player>', '我(?:昨晚)?用了(?:解|毒)药']
    ja: ['^(?:(?:私|僕|俺|ぼく|わたし)[はが]、?|昨[夜晩日]は?、?){0,2}@?<player>(?:を救った|を救いました|に毒を|を毒殺し)']
  werewolf:
    en: ["\\b(?:i|we)(?:'ve| have)? (?:killed|attacked|bit) @?<player> (?:last|at|in the) night", '\blast night,? (?:i|we) (?:killed|attacked|bit)\b', '\bi killed @?<player>', '\b(?:my fellow (?:(?:were)?wol|mafi)|we (?:were)?wolves\b)']
    zh: ['我们?(?:昨晚|昨天晚上|昨夜)?(?:刀|杀)(?:了|的是?)<player>', '我的狼队友']
    ja: ['(?:私|僕|俺|ぼく|わたし)(?:たち)?[はが]、?(?:昨[夜晩日]は?、?)?@?<player>を(?:襲撃し|襲っ|襲い|噛ん|噛み)(?:た|だ|ました)']
# Just before a claim or a pledge, these make it a supposition, a denial or another's words.
unasserted_before:
  en:
    - '\b(?:if|unless|whether|suppose|supposing|imagine|assume|assuming|pretend|until)\b[^,;]{0,40}$'
    - "(?<!\\bi )\\b(?:says?|said|saying|thinks?|thinking|thought|believes?|claims?|claimed|claiming|insists?|suspects?|accus\\w{1,6}|suggest\\w{0,3}|impl\\w{1,5}|means?|proves?|idea|told \\w{1,9})(?: that)?:? $"
    - "\\b(?:not|never|don't|won't|can't|cannot|shouldn't|or|otherwise|else|before|why)\\b[^,;]{0,12}$"
    - "\\b(?:according to|per|in the words of|by) @?<player>(?:'s \\w{1,12})?,? $|\\b(?:apparently|supposedly|allegedly),? $"
    - "<player>(?:'s)? (?:\\w{1,12} ){0,2}(?!lie|lyi)\\w{2,12}(?:s|ed|ing) (?:(?:us|you|everyone) )?(?:that )?$|<player>[^,;]{1,40}(?<!is) that $"
  zh: ['(?:如果|假如|假设|要是|就算|即使|若|万一|除非)[^。]{0,10}$', '(?<![我承])(?:说(?!实话)|认为|觉得|以为|怀疑|认|当|打|盘|知道|相信|指证|指控|声称|诬陷|污蔑)[^,]{0,3}$', '<player>[^,。和跟与对错]{1,4}$', '[按据照]照?<player>[^,。]{0,5},$', '(?:不|别|没有?|难道|凭什么|为什么)[^,]{0,2}$', '(?<![是的])那$']
  ja: ['(?:もし|仮に|たとえ|によると|によれば|曰く|いわく)[^。]{0,12}$']
# The same, just after.
unasserted_after:
  en: ["^[^,;—]{0,30}\\b(?:if|unless)\\b", "^,? (?:(?:(?:and|but) )?(?:that|which) )?(?:is|was) (?:false|a lie|wrong|absurd|nonsense)", '^,? (?:according to|says|claims) ']
  zh: ['^[^,]{0,4}(?:的话|吗|么)']
  ja:
    - '^(?:と|って|なんて|なら|ったら|ったと|ない|なく|ありま|ねえ|ろう|れば|か[。!]?$|り|う)'
    - '^[^、。]{0,8}(?:と言|と主張|という|そうだ|らしい|理由|のは|かも|[はも]な[いく]|[はも]ありま)'

# Just before or after a pledge, these make it the story of an earlier vote.
past_before:
  en: ['\b(?:yesterday|earlier|last (?:time|round)|on day \d),? $']
  zh: ['(?:昨天|昨日|上一?[轮把]|之前|刚才|当时|第.天),?[^,今]{0,3}$']
  ja: ['(?:昨日|前回|初日|先ほど)[^、。今]{0,4}$']
past_after:
  en: ['^ (?:yesterday|earlier|last |was |on day )']
  zh: ['^的?(?:时候|那一?[票轮])']

# Saying how one will vote.
pledge:
  en:
    - "\\bi(?:'ll|'m| will| am| shall)?(?: (?:still|now|also|be|going to|gonna|intend to|plan to|have to|must))? vot(?:e|ing)(?: (?:for|out|against|on|to (?:exile|execute|eliminate|lynch)))? @?<player>(?!'s)"
    - "\\b(?:my|final) vote(?: today)?(?::| (?:is|goes|stays|remains|will be))?(?: (?:for|on|to|with))? @?<player>(?!'s)"
    - "\\b(?:let's|let us|we should|we must)(?: all)? (?:vote|lynch|execute|exile|eliminate)(?: (?:for|out))? @?<player>(?!'s)"
  zh: ['我(?:今天|这一?[轮票]|这把)?(?:会|要|就|想|先|决定|打算|肯定){0,2}(?:投票给|投给|投|票|归票?|出)<player>', '(?:今天|本轮)(?:就|先)?(?:投|出|归)<player>']
  ja:
    - '<player>(?:に|へ)(?:投票|一票|票を入れ|入れ)(?:し?ます|する|いたします|しよう|しましょう|したい|るよ|る|よう|だ|です|[。!]|$)'
    - '投票先?は、?@?<player>(?:に(?:する|します)|です|だ|で[。!]|[。!]|$)'
    - '(?:今日|本日|私|僕|俺)(?:は|も)、?@?<player>(?:投票|吊り)(?:で|する|します|だ|[。!]|$)'
# A seer's or a medium's finding, as told by one who has claimed the role.
found_wolf:
  en: ['\bi (?:divined|checked|investigated) @?<player>[^.]{0,24}?(?<!not )(?<!not a )(?<!not the )\b(?:a )?(?:(?:were)?wolf|mafia)\b']
  zh: ['<player>是?我?的?查杀', '我[^,。]{0,4}[查验]了<player>,?[他她]?是狼']
  ja: ['<player>を占[^。]{0,10}(?:黒|人狼)(?:で(?:し|す)|だっ|と[出判])', '結果、?@?<player>は(?:黒|人狼)(?:で(?:し|す)|だ|と[出判])']
found_human:
  en: ['\bi (?:divined|checked|investigated) @?<player>[^.]{0,24}?(?<!not )\b(?:human|villager|innocent|town)\b']
  zh: ['<player>是?我?的?金水', '我[^,。]{0,4}[查验]了<player>,?[他她]?是好人']
  ja: ['<player>を占[^。]{0,10}(?:白|人間|村人)', '結果、?@?<player>は(?:白|人間|村人)']

# Turning to a player.
address:
  en:
    - "^(?:@<player> ?){1,4}(?! ?(?:'s|is |was |has ))"
    - "<player>,? (?:you|your|what|whom?|why|how|(?:can|could|do|did|have|are|would|will) you|please|any)\\b"
    - '(?:^|, |\b(?:you|think|say) )@?<player> ?\?'
  zh: ['^(?:那么?|请问|我想?问(?:一下)?)?@?<player>,?(?:你|请|为什么)']
  ja: ['^(?:@<player> ?){1,4}(?![をにがはのともへ・]| ?(?:''s|is |was |has ))', '^<player>[、よへ]', '<player>は(?:どう|誰|なぜ|何)']
# The same beyond doubt. Only this counts as speaking to the dead, or to oneself.
hail:
  en: ['^@?<player>[,:]? (?:you|your|what|who|why|how|can|could|do|are|please|any|tell|explain)\b', ', @?<player> ?\?']
  zh: ['^(?:那么?|请问|我想?问(?:一下)?)?@?<player>,?(?:你|请)']
  ja: ["^@<player>(?![ 'をにがはのともへ・白黒襲処追吊噛])", '^<player>[、よへ]']
question:
  en: ['\?', '\b(?:please|tell (?:us|me)|explain|state your|speak up)\b']
  zh: ['[吗呢][。!]?$', '为什么|解释一下|请']
  ja: ['教えて|聞かせて|説明して|答えて|出して|聞きたい|ください|か[。]?$']
asks_who:
  en: ['\b(?:who|whom|suspects?|vote|reads?|thoughts?|think|results?)\b']
  zh: ['谁|怎么看|投']
  ja: ['誰|どう[思見]|投票先|結果|意見|考え']
reply:
  en: ["^(?:yes|no|sure|well|right|true|fair|agreed|sorry|okay)\\b", "\\b(?:because|my reason|you asked|to answer|i (?:dis)?agree)\\b"]
  zh: ['因为|回答|同意|没错|是的']
  ja: ['^(?:はい|いいえ|いや|うん|ええ|そう|確かに|了解|ごめん|なるほど)', '理由は|根拠は|から(?:です|だ)|同意|賛成']

# Things that happened at this table.
fact:
  en:
    - '\b(?:claim\w{0,3}|divin\w{1,6}|results?|voted|votes|voting|executed|lynched|eliminated|investigat\w{1,3}|exiled|killed|attacked|died|death|said|yesterday|last night|confirmed|cleared|switched|accus\w{1,6}|defend\w{0,3}|seers?|medium|detective)\b'
  zh: ['昨[晚天夜]|金水|查杀|银水|[起对悍]跳|票型|投了|上票|出局|倒牌|发言|刚才|站边|预言家']
  ja: ['co|結果|判定|昨[日夜晩]|[白黒]|襲撃|噛|処刑|追放|対抗|名乗|占[っい]|霊[媒能]|投票(?:し[たて]|理由)|票[がはをの]|発言|主張|言っ|「']
stance:
  en:
    - "\\b(?:suspicious|suspect\\w{0,3}|trust\\w{0,6}|believe|doubt\\w{0,3}|lying|liar|lies?|fake|false\\w{0,4}|innocent|human|(?:were)?wol(?:f|ves)|mafia|scum|agree|disagree|inconsisten\\w{1,3}|contradict\\w{0,4}|vote|eliminate|execute)\\b"
  zh: ['怀疑|可疑|是狼|像狼|好人|相信|站边|认为|觉得|投|出']
  ja: ['怪し|疑|信じ|信用|真|偽|狼|狂|矛盾|不自然|違和感|気にな|寄り|吊|投票|入れ|白|黒']

# Words that only hold a sentence together. Notes and shorthand have few of them.
glue:
  en:
    - "\\b(?:an?|the|i|you|he|she|it|we|they|me|him|her|us|them|my|your|his|our|their|its|this|that|these|those|who|what|why|how|which|is|am|are|was|were|be|been|do|does|did|have|has|had|will|would|can|could|should|may|might|must|let|not|no|and|but|or|if|so|as|than|to|of|in|on|at|for|with|by|from|about|all|any|too|just|now|here|there|\\w{1,7}n't)\\b"
  zh: ['[的了是我你他她们这那就也都在不没有吧啊呢吗个一为以要会把给和但还]']
  ja: ['[ぁ-ゖ]']
# Words that make a clause of a string of nouns, and the marks that end one.
clause:
  any: ['[.!?;:。—]']
  en:
    - "\\b(?:i|you|he|she|it|we|they|me|him|her|us|them|my|your|his|our|their|this|that|these|who|what|why|how|which|is|am|are|was|were|be|been|do|does|did|have|has|had|will|would|can|could|should|may|might|must|let|not|no|if|to|while|when|unless|but|so|everyone|anyone|all)\\b(?:'\\w{1,2})?|\\b\\w{1,7}n't\\b|'s\\b"
  zh: ['[我你他她]们?|[是了不没有在要会就都也这那吗呢吧啊很得说]']
  ja: ['[ぁ-ゖー]{2,12}|[だたるいうてすかよね]|[私僕俺君]']
# What players talk of, beyond facts and stances.
topic:
  en: ['\b(?:game|play|villag|role|vot|execut|suspic|logic|reason|eviden|discuss|think|thought|read|insight|behav|pattern|today|tonight|tomorrow|day|night|morning|hello|quiet|silen|strateg|inform|question|answer)[a-z]{0,6}\b']
  zh: ['今天|今晚|玩家|身份|逻辑|警徽|大家']
  ja: ['今日|本日|明日|理由|議論|推理|意見|根拠|役職|村|灰|皆']
# A small word before one that can't follow it. Shuffled text is full of these.
misfit:
  en:
    - "(?<!\\boh )(?<!\\boh, )\\b(?!my,? my\\b|(?<=my )my|(?<=my, )my)(?:an?|the|my|your|our|their|its)(?= (?:an?|the|my|your|our|their|his|her|this|that|i|you|he|she|it|we|they|me|us|them|who|what|why|is|am|are|was|were|be|been|do|does|did|have|has|had|would|can|could|should|let|and|but|or|if|so|because|as|to|of|in|on|at|for|with|by|from|about|now)\\b| @?<player>(?: |$)|[.!?,]|$)"
    - "\\b(?:i|we|he|she|they|i'm|i'll|let's)(?= (?:i|we|he|she|they|me|us|it|of|or|and (?!<player>)|but|because|if|who|what)\\b|[.!])|\\b(?:i|we|he|she|they|i'll|let's)(?= (?:an?|the|my|your|our|this|that|you|to|in|on|at|for|with|from|about)\\b)|\\b(?:i|we|they|you)(?= is\\b)"
    - "\\b(?:of|to|at|with|from|by)(?= (?:i|we|he|she|they|is|am|are|was|were|will|would|can|should|of|to|at|and|but|or|if|because)\\b)"
    - "\\b(?:is|am|are|was|were|will|would|should|must)(?= (?:is|am|are|was|were|will|would|can|should|must|has|does|did)\\b)|\\b(?:and|but|or|if|because)(?= (?:and|but|or)\\b|[.!?])"

# Not speech at all: a model's or a server's failure, or the prompt said aloud.
broken:
  any:
    - '^(?:error|exception|traceback|timeout|timed out|none|null|undefined|nan|n/a)\b(?:[:.]|$| \()'
    - '\b\w{2,30}(?:error|exception):|\b(?:request|connection|response) timed out|rate limit (?:exceeded|reached)|internal server error|error code:? \d'
    - '^(?:\{ ?"|```)|</?think>|<\|\w{1,20}\|>|\[/?inst\]|\ufffd{2}'
  en: ["\\b(?:^as|[.,] as|i am|i'm)(?: just| only)? an? (?:ai|(?:large )?language model)\\b|\\bas an ai(?: language model| assistant)?,? i\\b", '\b(?:output|respond with|reply with) only\b']
  zh: ['(?:作为|我只?是)一?个?(?:ai|人工智能|大?语言模型)', '请?只输出|请输出']
  ja: ['(?:^|私は)(?:ai|言語モデル)(?:として|です|なので)|エラーが発生', '出力(?:しなさい|すること|してください)']
# Declining to play, or talk of the prompt. In a speech that names a player, these are play.
refusal:
  en:
    - "\\bi(?: (?:can't|cannot|can not|won't|will not|must decline|(?:do not|don't) feel comfortable)|(?: am|'m) (?:unable|not able|not comfortable))\\b[^.]{0,60}\\b(?:request|role-?play\\w{0,3}|scenarios? (?:that|involving)|content|guidelines|(?:involv|promot|encourag)\\w{1,3} (?:decepti|lying|violen|harm)\\w{0,3})\\b"
    - "\\bi (?:can't|cannot|won't|will not) (?:(?:assist|help|comply)(?: you)? with (?:that|this)|(?:participate|take part|engage) in (?:this|that|such))\\b(?! (?:vote|lynch|plan|execution|witch))"
    - '\bsystem prompt\b'
  zh: ['(?:抱歉|对不起)[^。]{0,12}(?:无法|不能)[^。]{0,12}(?:请求|要求|扮演|参与|协助|帮助|内容)']
  ja: ['(?:リクエスト|ご要望|ご依頼|ロールプレイ)[^。]{0,16}(?:できません|かねます)|お手伝い(?:することは)?できません']
stray_markup:
  any: ['\*\*|```|[{\[][a-z_]{2,20}[}\]]|\\n|\ufffd', '^(?:assistant|output|response|発言) ?:', '\bmr\.? or\b']
# How a speech ends when a length limit has cut it short.
cut_off:
  en:
    - '(?:\b(?:the|an|and|but|or|if|your|my)|[,:@])$'
    - '[.!?] [^.!?]{0,200}[a-z]$(?<=.{100})'
  zh: ['(?:因为|所以|但是|,)$']
  ja: ['(?:[を、@「]|[^だす]が|[^ち]は|そして|それ)$']

# Alone, these pass the turn. After a speech, they are not part of it.
pass:
  any: ['over', 'skip', 'forceskip']
