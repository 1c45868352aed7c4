from django.urls import include, path

from annotation.views.core import audit, projects
from annotation.views.corpus import browsing, corrections
from annotation.views.exchange import exports, imports
from annotation.views.generation import autolabeling, sampling
from annotation.views.jobs import jobs
from annotation.views.labeling import batches, dashboard, gold, guidance, labeling, review
from annotation.views.learning import evaluations, registry, training
from annotation.views.loop import loop, studies
from annotation.views.people import accounts, team, tokens

in_a_project = [
    path("", projects.home, name="home"),
    path("label/", labeling.label, name="label"),
    path("label/preview/", labeling.preview, name="preview"),
    path("my-work/", labeling.my_work, name="my-work"),
    path("instructions/", guidance.read, name="instructions"),
    path("instructions/<int:version>/", guidance.read, name="instructions-version"),
    path("instructions/edit/", guidance.edit, name="edit-instructions"),
    path("tutorial/<int:number>/", guidance.lesson, name="tutorial"),
    path("import/", imports.upload, name="import"),
    path("import/preview/<int:preview_id>/", imports.preview, name="import-preview"),
    path("import/<int:import_id>/rejects/", imports.rejects, name="rejects"),
    path("import/fetch/", imports.fetch, name="fetch"),
    path("export/", exports.export, name="export"),
    path("export/releases/", exports.index, name="releases"),
    path("export/releases/<str:name>/", exports.show, name="release"),
    path("export/releases/<str:name>/download/", exports.download, name="download-release"),
    path("studies/", studies.index, name="studies"),
    path("studies/<int:study_id>/", studies.show, name="study"),
    path("studies/<int:study_id>.<str:ending>", studies.file, name="study-file"),
    path("sample/", sampling.sample, name="sample"),
    path("loop/", loop.show_loop, name="loop"),
    path("loop/stop/", loop.stop_loop, name="stop-loop"),
    path("loop/pin/", loop.pin, name="pin"),
    path("machine-labels/", autolabeling.index, name="machines"),
    path("batches/previewed/<int:job_id>/", batches.open_previewed, name="open-previewed"),
    path("batches/", batches.index, name="batches"),
    path("batches/new/", batches.create, name="new-batch"),
    path("batches/<int:generation>/", batches.show, name="batch"),
    path("batches/<int:generation>/close/", batches.close, name="close-batch"),
    path("models/", registry.index, name="models"),
    path("models/train/", training.train, name="train"),
    path("models/add/", training.add, name="add-model"),
    path("models/compare/", registry.compare, name="compare-models"),
    path("models/try/", training.paste, name="try"),
    path("models/<int:model_id>/", registry.show, name="model"),
    path("models/<int:model_id>/promote/", registry.promote, name="promote"),
    path("models/<int:model_id>/roll-back/", registry.roll_back, name="roll-back"),
    path("models/<int:model_id>/download/", registry.download, name="download-model"),
    path("models/<int:model_id>/score/", training.score, name="score"),
    path("models/<int:model_id>/evaluate/", evaluations.start, name="evaluate"),
    path("models/evaluations/<int:evaluation_id>/", evaluations.show, name="evaluation"),
    path("models/evaluations/<int:evaluation_id>.json", evaluations.as_json, name="evaluation-json"),
    path("models/evaluations/<int:evaluation_id>.csv", evaluations.as_csv, name="evaluation-csv"),
    path("jobs/", jobs.index, name="jobs"),
    path("jobs/<int:job_id>/", jobs.show, name="job"),
    path("jobs/<int:job_id>/cancel/", jobs.cancel, name="cancel-job"),
    path("dashboard/", dashboard.dashboard, name="dashboard"),
    path("problems/", browsing.problems, name="problems"),
    path("problems/move/", browsing.move, name="move-problems"),
    path("solutions/", browsing.solutions, name="solutions"),
    path("solutions/<int:solution_id>/", browsing.solution, name="solution"),
    path("solutions/<int:solution_id>/correct/", corrections.correct, name="correct-grade"),
    path("labels/", browsing.labels, name="labels"),
    path("review/", review.queue, name="review"),
    path("review/<int:solution_id>/", review.ruling, name="ruling"),
    path("review/<int:solution_id>/overrule/<int:seen>/", review.overrule, name="overrule"),
    path("gold/", gold.index, name="gold"),
    path("gold/<int:solution_id>/", gold.edit, name="edit-gold"),
    path("gold/<int:solution_id>/retire/", gold.retire, name="retire-gold"),
    path("team/", team.index, name="team"),
    path("team/invitations/<int:invitation_id>/withdraw/", team.withdraw, name="withdraw-invitation"),
    path("team/<int:member_id>/", team.member_page, name="member"),
    path("team/<int:member_id>/password/", team.reset_password, name="password-link"),
    path("audit/", audit.index, name="audit"),
    path("settings/", projects.settings, name="settings"),
    path("settings/resplit/", projects.resplit, name="resplit"),
]

of_a_lease = [
    path("", labeling.show, name="lease"),
    path("draft/", labeling.draft, name="draft"),
    path("submit/", labeling.submit, name="submit"),
    path("candidates/", labeling.fresh, name="candidates"),
    path("skip/", labeling.skip, name="skip"),
    path("correct/", labeling.correct, name="correct"),
]

urlpatterns = [
    path("", projects.start, name="start"),
    path("healthz", accounts.health, name="health"),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-out/", accounts.sign_out, name="sign-out"),
    path("join/<str:token>/", accounts.join, name="join"),
    path("password/", accounts.ChangePassword.as_view(), name="change-password"),
    path("password/<uidb64>/<token>/", accounts.ResetPassword.as_view(), name="reset-password"),
    path("tokens/", tokens.index, name="tokens"),
    path("projects/", projects.index, name="projects"),
    path("new-project/", projects.create, name="new-project"),
    path("projects/<str:project>/", include(in_a_project)),
    path("leases/<uuid:lease_id>/", include(of_a_lease)),
]
