"""Three systems that write captions from detections and from the statistics of text.

They were written from their papers' descriptions, and differ from the originals. All three learn
from one corpus, with no web counts or newswire. Midge and Yang et al. use detected actions. Midge
also has classes of adjectives for size and age. BabyTalk may leave an attribute out, and Yang et
al.'s last preposition also depends on the verb.
"""
