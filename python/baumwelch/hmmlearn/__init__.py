"""hmmlearn 0.3.3's own models, on this package's engine.

The modules ``hmm``, ``vhmm``, ``base``, ``stats`` and ``utils`` have hmmlearn's names, defaults and
starts, so a seeded script gets the same fit. For better fits, use `baumwelch.hmm`.

An estimator holds exactly the attributes that hmmlearn's does, which is why its pickles load. Each
call translates them into a model of the library.
"""

#: The release of hmmlearn that this package stands in for.
__version__ = "0.3.3"
