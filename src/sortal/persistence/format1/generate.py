"""Rules by the class names of format 1."""

from sortal.persistence.format1.rules import Rule, refit, retag

RULES: dict[str, Rule] = {
    "Bumps": retag("rbf-basis"),
    "Decoder": retag("decoder"),
    "Destinations": retag("destinations"),
    "Fields": retag("column-codec"),
    "FixedBasis": retag("fixed-basis"),
    "Intensities": retag("pixel-codec"),
    "Latents": retag("latents"),
    "LearnedBasis": retag("learned-basis"),
    "Lens": retag("lens"),
    "Posterior": retag("posterior"),
    "Powers": retag("polynomial-basis"),
    "Recogniser": retag("recogniser"),
    "Warp": retag("warp"),
    "FewLabelClassifier": refit(novelty_="outlier_detector_"),
    "VAE": refit(form_="codec_"),
    "GAN": refit(form_="codec_"),
    "InfoGAN": refit(form_="codec_"),
    "ElasticInfoGAN": refit(form_="codec_"),
    "SemiSupervisedGAN": refit(form_="codec_"),
}
