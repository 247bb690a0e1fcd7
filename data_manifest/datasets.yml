# The data that the compendium uses or describes. None of it is in the repository.
# `neurovasc fetch` downloads the public sets. Each zip holds byte copies of its source folder;
# digests/<name>.txt gives the SHA-256 of every member.
format_version: 1

public:
  visible_human_male:
    about: Non-contrast CT of a cadaver's head, in 1 mm cubes. Gas fills both carotids.
    file: heads/visible_human_male.zip
    form: zip
    url: https://raw.githubusercontent.com/kiselev-dmitrii/imengine/8d0185c7f64468cb3cc288497040c58f0d03c2b9/resources/textures/3d/head
    source: A third party's copy, in the GitHub repository kiselev-dmitrii/imengine.
    licence: Those of the National Library of Medicine for the Visible Human Project.
    credit: Courtesy of the U.S. National Library of Medicine.
    use: May be trained on.
  visible_human_female:
    about: Non-contrast CT of a cadaver's head, in 1 mm cubes. Gas fills the right carotid.
    file: heads/visible_human_female.zip
    form: zip
    url: https://raw.githubusercontent.com/Carolinemagdy/VTK_pyqt5-Medical-visualization-/b55a712d7d6b0f3a02bba3e01ff21ec7367c0716/data/Head
    source: A third party's copy, in the GitHub repository Carolinemagdy/VTK_pyqt5-Medical-visualization-.
    licence: Those of the National Library of Medicine for the Visible Human Project.
    credit: Courtesy of the U.S. National Library of Medicine.
    use: May be trained on.
  pcir_77654033:
    about: A clinical non-contrast head CT in 1.25 mm slices, with uneven steps in the neck.
    file: heads/pcir_77654033.zip
    form: zip
    url: https://raw.githubusercontent.com/NTUT-CG-Lab/cg2021f-hw07-changken/1518b49d115c012293ab776a3db549688216531d/77654033/19950903/CT2
    source: A third party's copy, in the GitHub repository NTUT-CG-Lab/cg2021f-hw07-changken.
    licence: The copy has no licence file.
    credit: Patient Contributed Image Repository; de-identified.
    use: May be trained on.
  ge_tilted:
    about: A clinical non-contrast head CT with gantry tilt, 4 and 7 mm slices, and calcium in both siphons.
    file: heads/ge_tilted.zip
    form: zip
    url: https://raw.githubusercontent.com/neurolabusc/dcm_qa_ct/d03e30e4c5c8ad07bf16422b96efc3e91e233dc5/In/GE
    source: The GitHub repository neurolabusc/dcm_qa_ct.
    licence: BSD-2-Clause, copyright 2019 Chris Rorden.
    credit: Chris Rorden; scans from Aliza Medical Imaging and Paul Morgan.
    use: May be trained on.
  phctqa_head:
    about: A clinical non-contrast head CT in 1.25 mm slices, with faint specks of calcium in both siphons.
    file: heads/phctqa_head.zip
    form: zip
    url: https://raw.githubusercontent.com/SMU-Lkx/PHCTQA/51496dc0e21ce862575a1918b200324be188959c/example/head_dicom
    source: The GitHub repository SMU-Lkx/PHCTQA.
    licence: Apache-2.0.
    credit: The anonymised demonstration case of the PHCTQA authors.
    use: May be trained on.
  onkodicom_rt01:
    about: A non-contrast head CT in 2 mm slices, with heavy calcium in both siphons.
    file: heads/onkodicom_rt01.zip
    form: zip
    url: https://raw.githubusercontent.com/didymo/OnkoDICOM/72e7056afbefb23725e238d91d7a886680be494b/test/testdata/DICOM-RT-TEST/DICOM-RT-01
    source: The GitHub repository didymo/OnkoDICOM.
    licence: The repository is LGPL-2.1.
    credit: OnkoDICOM's de-identified test data, of unstated origin.
    use: May be trained on.
  cerr_head_neck:
    about: A blurred non-contrast CT in 3 mm slices, with streaks, a large sphenoid sinus and no definite calcium.
    file: heads/cerr_head_neck.zip
    form: zip
    url: https://raw.githubusercontent.com/cerr/pyCERR/9cab6d154d98932e211848a565aa75cc0c7325cf/cerr/datasets/sample_ct/head_and_neck/pt_1
    source: The GitHub repository cerr/pyCERR.
    licence: The repository is GPL-3.0.
    credit: CERR's sample scan.
    use: May be trained on.
  pcir_98890234:
    about: A clinical non-contrast head CT in tilted 5 mm slices, with no definite calcium.
    file: heads/pcir_98890234.zip
    form: zip
    url: https://raw.githubusercontent.com/dvisionlab/Larvitar/00c74ed98efe3e2ed51fdaa10ad843879ecedb1a/docs/examples/demo/3d
    source: A third party's copy, in the GitHub repository dvisionlab/Larvitar.
    licence: Public domain.
    credit: Patient Contributed Image Repository.
    use: May be trained on.
  cq500_1:
    about: A clinical non-contrast head CT at 140 kVp, in tilted 5 mm slices. The left clinoid merges with the siphon.
    file: heads/cq500_1.zip
    form: zip
    url: https://raw.githubusercontent.com/niazoys/Dicom-image-viewer/6783c8b882bf841bf15a4b1fa36a2a3f9c963645/CT
    source: A third party's copy, in the GitHub repository niazoys/Dicom-image-viewer.
    licence: Non-commercial, share-alike.
    credit: Qure.ai and CARING, New Delhi (Chilamkurthy et al. 2018).
    use: For testing only, never for training.
  cq500_0_contrast:
    about: A clinical head CT with contrast, after the arterial phase. Its header does not record the contrast.
    file: heads/cq500_0_contrast.zip
    form: zip
    url: https://raw.githubusercontent.com/Roiabr/Head-CT-hemorrhage-detection/f12dae4d54e42f2202c0b335b5ab52fd76ddcd54/complex_head_ct
    source: A third party's copy, in the GitHub repository Roiabr/Head-CT-hemorrhage-detection.
    licence: Non-commercial, share-alike.
    credit: Qure.ai and CARING, New Delhi (Chilamkurthy et al. 2018).
    use: For testing only, never for training.
  philips_phantom_study:
    about: One study of a plastic head, with a scout and two series tilted in opposite directions.
    file: dicom/philips_phantom_study.zip
    form: zip
    url: https://raw.githubusercontent.com/neurolabusc/dcm_qa_ct/d03e30e4c5c8ad07bf16422b96efc3e91e233dc5/In/Philips/S21610
    source: The GitHub repository neurolabusc/dcm_qa_ct, less series S4010.
    licence: BSD-2-Clause, copyright 2019 Chris Rorden.
    credit: Chris Rorden; scans from Aliza Medical Imaging and Paul Morgan.
    use: Tests the reader.
  aquilion_4d_headers:
    about: Headers of a 4D scan from the vessel paper's scanner model, with dummy pixels and edited exposures.
    file: dicom/aquilion_4d_headers.zip
    form: zip
    url: https://raw.githubusercontent.com/DIAGNijmegen/rse-panimg/926e864928e99f010325862fc9d496acfe474b50/tests/resources/dicom_4d
    source: The GitHub repository DIAGNijmegen/rse-panimg.
    licence: Apache-2.0.
    credit: Diagnostic Image Analysis Group, Nijmegen.
    use: Tests the reader.
  topbrain_cta_labels:
    about: 25 cerebral vessel trees, labelled on CT angiography by the TopBrain challenge's annotators. No images.
    file: vessels/topbrain_cta_labels.zip
    form: zip
    url: https://raw.githubusercontent.com/ChelabiMaroua/TopBrain_Project/7d82adbdcaf61e89f61c4f94b1774418aa5f0cad/nnUNet_raw/Dataset501_TopBrainCTA/labelsTr
    source: A third party's copy, in the GitHub repository ChelabiMaroua/TopBrain_Project.
    licence: Attribution, non-commercial.
    credit: The organisers of the TopBrain and TopCoW challenges.
    use: For validation only; no shipped model is trained on them.
  isles2018_contrast_curves:
    about: Arterial and venous enhancement of 93 stroke patients, one row a second.
    file: vessels/isles2018_contrast_curves.csv
    form: curves
    url: https://raw.githubusercontent.com/lucasdevries/SPPINN/73d7cec7d561878a074f1443598c2db00da9c74b/data/RAPID_AIF
    source: The GitHub repository lucasdevries/SPPINN, whose arrays are joined into one table.
    licence: The repository has no licence file.
    credit: De Vries et al., from the ISLES 2018 challenge.
    use: Gives shapes and delays of contrast curves; thick slices lower its peaks.
    sha256: 04690f9dc7ec12997e4ce57eb1451fcee42b2a210ac366d536164b4023ebc0c2
    cases: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
      25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45,
      46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66,
      67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88,
      89, 90, 91, 92, 93, 94]

private:
  meijs_stroke:
    name: Suspected stroke
    paper: meijs2017
    about: >-
      264 consecutive patients of one academic hospital's emergency department, 2014 and 2015.
    scans: >-
      4D CT on a Toshiba Aquilion ONE: 19 volumes of 512 x 512 x 320 voxels of 0.43 x 0.43 x 0.5 mm,
      kernel FC41, one at 200 mAs, 13 at 100 mAs and 5 at 75 mAs.
    labels: >-
      Two medical assistants, supervised by a neuroradiologist, annotated five subvolumes in 19
      patients for training, and one subvolume in 159 for testing.
  rotterdam_study:
    name: The Rotterdam Study
    paper: bortsova2021
    about: 2,319 participants of a population cohort, aged 55 or older, scanned from 2003 to 2006.
    scans: >-
      Non-contrast CT on a Siemens Somatom Sensation 16 or 64: pixels of 0.23 mm in a 120 mm field
      of view, slices 1 mm thick and 0.5 mm apart.
    labels: Two observers delineated the calcium. Participants were followed for stroke until 2016.
  trauma:
    name: Trauma patients
    paper: bortsova2021
    about: 125 patients of Erasmus MC's emergency department, aged 55 or older, 2009 to 2016.
    scans: >-
      Non-contrast CT of the skull on a Siemens Somatom Definition Edge, with the sharp kernel J70h
      and slices 0.75 to 1 mm thick.
    labels: The calcium was annotated in all. Registration failed in 11, the smoothing was tuned on 14, and 100 were scored.
