//! Hidden Markov models, trained with Baum-Welch.
