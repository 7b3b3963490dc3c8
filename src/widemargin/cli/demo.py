"""`widemargin demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from widemargin.cli.messages import announcing_compilation, show_summary, tell


def demo(
    files: Annotated[
        Path | None, Option(metavar="FOLDER", help="Instead, write small data files to try the commands on.")
    ] = None,
) -> None:
    """Train and score a model on data that comes with the install."""
    if files:
        from widemargin.cli.examples import write_examples

        tell(f"Wrote {', '.join(write_examples(files))} in {files}.")
        return

    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from widemargin import SVC
    from widemargin.report.wording import describe_accuracy, describe_model
    from widemargin.tables.training import describe_estimator

    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    classifier = SVC(C=10)
    with announcing_compilation():
        classifier.fit(X_train, y_train)
        accuracy = describe_accuracy(sum(classifier.predict(X_test) == y_test), len(y_test))
    summary = {"rows": len(X_train), "features": X.shape[1], **describe_estimator(classifier)}
    show_summary(
        {
            "Data": "handwritten digits of 8 x 8 pixels, from scikit-learn",
            **describe_model(summary),
            "Test accuracy": f"{accuracy}, held out from training",
            "Next": "widemargin train FILE -o MODEL. For files to try: widemargin demo --files sample",
        }
    )
