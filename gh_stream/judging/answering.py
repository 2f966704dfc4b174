"""What one call answered, from the model's reply."""

from statistics import fmean

from gh_stream.judging.completion import Completion
from gh_stream.judging.panel import JudgeCall
from gh_stream.judging.prompt import Prompt, is_whole
from gh_stream.judging.reply import UnusableReplyError, is_json, read_opinions, read_places
from gh_stream.records.judging import Answer, Review


def read_answer(review: Review, call: JudgeCall, prompt: Prompt, reply: Completion) -> Answer:
    answer = Answer(
        tier=call.tier,
        model=call.model,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
    )
    try:
        if reply.refused:
            raise UnusableReplyError("the model declined to answer")
        if reply.cut_off and not is_json(reply.text.strip()):
            raise UnusableReplyError("the model ran out of tokens, so any JSON in it is a draft")
        if review.players:
            names = [player.name for player in review.players]
            answer.opinions = read_places(reply.text, review.criteria, names)
            answer.partial = review.partial or not is_whole(review, prompt)
        else:
            answer.opinions = read_opinions(reply.text, review.criteria)
        answer.score = round(fmean(opinion.score for opinion in answer.opinions), 6)
    except UnusableReplyError as error:
        answer.failure = str(error)
    return answer
