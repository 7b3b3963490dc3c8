"""`widemargin demo`."""

from widemargin.cli.messages import announcing_compilation, show_summary


def demo() -> None:
    """Train and score a model on data that comes with the install."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from widemargin import SVC
    from widemargin.cli.summaries import describe_accuracy, fit_and_describe

    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    classifier = SVC(C=10)
    with announcing_compilation():
        facts = fit_and_describe(classifier, X_train, y_train)
        accuracy = describe_accuracy(classifier.predict(X_test), y_test)
    show_summary(
        {
            "Data": "handwritten digits of 8 x 8 pixels, from scikit-learn",
            **facts,
            "Test accuracy": f"{accuracy}, held out from training",
            "Next": "widemargin train FILE -o MODEL",
        }
    )
